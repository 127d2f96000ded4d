import type { Keys } from "../../engine.js";
import { textOf } from "../../kv.js";

/** Keys as etcd names them: without an end it is the one key, and an end of "\0" is no limit. */
export interface KeyRange {
  readonly key: Uint8Array;
  readonly rangeEnd?: Uint8Array;
}

const ZERO = Uint8Array.of(0);

/** The range of these keys, or the part of it that lies after a key. */
export function rangeOf({ key, prefix }: Keys, after?: Uint8Array): KeyRange {
  if (!prefix) return { key };
  const first = key.length > 0 ? key : ZERO;
  const next = after && Buffer.concat([after, ZERO]);
  return { key: next && Buffer.compare(next, first) > 0 ? next : first, rangeEnd: endOf(key) };
}

function endOf(prefix: Uint8Array): Uint8Array {
  const last = prefix.findLastIndex((byte) => byte < 0xff);
  if (last < 0) return ZERO;
  return Uint8Array.from(prefix.subarray(0, last + 1), (byte, index) => (index === last ? byte + 1 : byte));
}

/** For a message. */
export function describeKeys({ key, rangeEnd }: KeyRange): string {
  const quote = (bytes: Uint8Array): string => JSON.stringify(textOf(bytes));
  if (!rangeEnd?.length) return `the key ${quote(key)}`;
  if (textOf(rangeEnd) === "\0") return textOf(key) === "\0" ? "every key" : `the keys from ${quote(key)} on`;
  const isPrefix = Buffer.compare(rangeEnd, rangeOf({ key, prefix: true }).rangeEnd ?? key) === 0;
  return isPrefix ? `the prefix ${quote(key)}` : `the keys from ${quote(key)} up to ${quote(rangeEnd)}`;
}
