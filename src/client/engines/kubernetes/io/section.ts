import { dirname, resolve } from "node:path";
import { OptionError } from "../../../../base/errors.js";
import { UnsupportedError } from "../../../errors.js";
import { type Fields, fieldsOf } from "../transport.js";
import type { Source } from "./profile.js";

/** A mapping in a kubeconfig. Its complaints name the place and never the value, which may be a secret. */
export class Section {
  readonly fields: Fields;

  constructor(
    value: unknown,
    /** Such as `the user "a" in /home/a/.kube/config`. */
    readonly place: string,
    readonly file: string,
  ) {
    this.fields = fieldsOf(value);
    if (!isEmpty(value) && this.fields !== value) throw new OptionError(`${place} must be a mapping`);
  }

  has(key: string): boolean {
    return !isEmpty(this.fields[key]);
  }

  /** A setting that was passed over could mean acting as someone else, or going by another route. */
  allowOnly(keys: readonly string[]): void {
    const other = Object.keys(this.fields).find((key) => this.has(key) && !keys.includes(key));
    if (other === undefined) return;
    throw new UnsupportedError(
      `${JSON.stringify(other.slice(0, 40))} of ${this.place} is not supported; these are: ${keys.join(", ")}`,
    );
  }

  text(key: string): string {
    const value = this.fields[key];
    if (isEmpty(value)) return "";
    return typeof value === "string" ? value : this.refuse(key, "must be text");
  }

  flag(key: string): boolean {
    if (/^(true|yes|on)$/i.test(this.text(key))) return true;
    return /^(false|no|off|)$/i.test(this.text(key)) ? false : this.refuse(key, "must be true or false");
  }

  list(key: string): unknown[] {
    const value = this.fields[key];
    if (isEmpty(value)) return [];
    return Array.isArray(value) ? value : this.refuse(key, "must be a list");
  }

  sections(key: string): Section[] {
    return this.list(key).map((each) => new Section(each, `an entry in ${key} of ${this.place}`, this.file));
  }

  /** A relative path starts at the file that holds it. */
  path(key: string): string {
    return resolve(dirname(this.file), this.text(key));
  }

  /** PEM from `KEY-data`, or else from the file `KEY`. */
  pem(key: string): Source | undefined {
    const data = this.text(`${key}-data`);
    if (data === "") return this.has(key) ? { path: this.path(key) } : undefined;
    const text = Buffer.from(data, "base64").toString();
    return text.includes("-----BEGIN") ? { text } : this.refuse(`${key}-data`, "must be PEM in base64");
  }

  refuse(key: string, why: string): never {
    throw new OptionError(`${key} of ${this.place} ${why}`);
  }
}

function isEmpty(value: unknown): boolean {
  return value === undefined || value === null || value === "";
}
