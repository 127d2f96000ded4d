// Checks of what callers pass in. Many write plain JavaScript, so no type can be taken on trust.
import { OptionError } from "../base/errors.js";
import { quote } from "./errors.js";

const KINDS = {
  "a string": (value: unknown) => typeof value === "string",
  "a number": (value: unknown) => typeof value === "number",
  "true or false": (value: unknown) => typeof value === "boolean",
  "a function": (value: unknown) => typeof value === "function",
  "an object": isObject,
  "an AbortSignal": (value: unknown) => value instanceof AbortSignal,
  "a list of URLs": (value: unknown) => typeof value === "string" || Array.isArray(value),
  "PEM text or a path": (value: unknown) => typeof value === "string" || value instanceof Uint8Array,
  "16 to 512 ASCII characters, with no space": (value: unknown) =>
    typeof value === "string" && /^[!-~]{16,512}$/.test(value),
  "a logger with info, warn and error": (value: unknown) =>
    isObject(value) && ["info", "warn", "error"].every((level) => typeof value[level] === "function"),
};

export type Shape = Readonly<Record<string, keyof typeof KINDS>>;

export const A_TOKEN = "16 to 512 ASCII characters, with no space";
export const A_PEM = "PEM text or a path";
export const A_LOGGER = "a logger with info, warn and error";

export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** Never shows a value, which may be a secret. */
export function checkShape(owner: string, options: unknown, shape: Shape, required: string[] = []): void {
  const known = Object.keys(shape).join(", ");
  if (!isObject(options)) throw new OptionError(`${owner} needs an object such as { ${known} }`);
  const unknown = Object.keys(options).find((field) => !Object.hasOwn(shape, field));
  if (unknown !== undefined) throw new OptionError(`${owner} has no option "${unknown}"; it takes ${known}`);
  for (const [field, kind] of Object.entries(shape)) {
    if (options[field] === undefined ? required.includes(field) : !KINDS[kind](options[field])) {
      throw new OptionError(`${field} of ${owner} must be ${kind}`);
    }
  }
}

/** The URL with its port spelt out, or `undefined` if it is more or less than a scheme, a host and a port. */
export function originOf(text: string): string | undefined {
  if (!/^https?:\/\/[^/\\?#@\s]+\/?$/i.test(text) || !URL.canParse(text)) return undefined;
  const { protocol, hostname, port } = new URL(text);
  return `${protocol}//${hostname}:${port || (protocol === "https:" ? 443 : 80)}`;
}

export function parseOrigin(what: string, text: string): string {
  const origin = originOf(text.trim());
  if (origin !== undefined) return origin;
  throw new OptionError(
    `${what}: ${quote(text)} is not a URL with a scheme, a host, a port and nothing more, such as http://127.0.0.1:7400`,
  );
}
