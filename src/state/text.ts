import { Buffer } from "node:buffer";

/**
 * Bytes as a latin1 string, one character each. It is immutable, sorts as the bytes do, costs far less
 * than a Uint8Array, and keeps no request's buffer alive.
 */
export type Text = string;

/** A short copy costs less than a new Buffer over the same memory. */
const scratch = Buffer.alloc(2048);

export function toText(bytes: Uint8Array): Text {
  const { length } = bytes;
  if (length === 0) return "";
  if (length > scratch.length) return Buffer.from(bytes.buffer, bytes.byteOffset, length).toString("latin1");
  scratch.set(bytes);
  return scratch.toString("latin1", 0, length);
}

export function toBytes(text: Text): Uint8Array {
  return Buffer.from(text, "latin1");
}

/** The bytes read as UTF-8. */
export function decoded(text: Text): string {
  return /[\x80-\xff]/.test(text) ? Buffer.from(text, "latin1").toString() : text;
}

export function encoded(text: string): Text {
  return Buffer.from(text).toString("latin1");
}

/** As `ascending`, for the trees of keys: a function that only ever sees strings is compiled for them. */
export function byText(a: Text, b: Text): number {
  return a === b ? 0 : a < b ? -1 : 1;
}

export function ascending<T extends Text | number | bigint>(a: T, b: T): number {
  return a < b ? -1 : a > b ? 1 : 0;
}
