import { isUtf8 } from "node:buffer";
import { codeOf, OperationError } from "../base/errors.js";

/** Controls, and the marks that reorder text, which a terminal would obey instead of showing. */
const UNPRINTABLE = /[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu;
const UNPRINTABLE_BYTE = /[^ -~]/g;
const SHORT_ESCAPES: Readonly<Record<string, string>> = { "\n": "\\n", "\r": "\\r", "\t": "\\t" };

function hexOf(character: string, digits: number): string {
  return character.charCodeAt(0).toString(16).padStart(digits, "0");
}

/** Makes anyone's text or bytes safe to show, on one line unless `keep` holds a newline. */
export function printable(data: string | Uint8Array, keep = ""): string {
  const binary = typeof data !== "string" && !isUtf8(data);
  const text = typeof data === "string" ? data : Buffer.from(data).toString(binary ? "latin1" : "utf8");
  return text.replace(binary ? UNPRINTABLE_BYTE : UNPRINTABLE, (character) => {
    if (keep.includes(character)) return character;
    const isByte = binary || character < "\x80";
    return SHORT_ESCAPES[character] ?? (isByte ? `\\x${hexOf(character, 2)}` : `\\u${hexOf(character, 4)}`);
  });
}

/** One line of JSON. A bigint becomes a string, and bytes that are not UTF-8 go under `<field>Base64`. */
export function jsonOf(record: object | null): string {
  const fields = Object.entries(record ?? {}).map(([name, value]) => {
    if (!(value instanceof Uint8Array)) return [name, value];
    const bytes = Buffer.from(value);
    return isUtf8(bytes) ? [name, bytes.toString()] : [`${name}Base64`, bytes.toString("base64")];
  });
  return JSON.stringify(record && Object.fromEntries(fields), (_name, value) =>
    typeof value === "bigint" ? String(value) : value,
  ).replace(UNPRINTABLE, (character) => `\\u${hexOf(character, 4)}`);
}

/** The reader of stdout has gone, as `head` does. That ends a command, and is no failure. */
export class PipeClosed extends Error {}

function ignore(): void {}

/** Resolves once it is written, so that a slow reader slows the command instead of filling memory. */
export function print(data: string | Uint8Array): Promise<void> {
  if (!process.stdout.listeners("error").includes(ignore)) process.stdout.on("error", ignore);
  return new Promise((resolve, reject) => {
    process.stdout.write(data, (error) => {
      if (!error) resolve();
      else if (codeOf(error) === "EPIPE") reject(new PipeClosed());
      else reject(new OperationError("output", `cannot write the output: ${error.message}`));
    });
  });
}
