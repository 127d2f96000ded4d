import { type Text, toText } from "./text.js";

/** The keys from `start` up to but not including `end`. */
export interface KeyRange {
  readonly start: Text;
  readonly end: Text;
  /** The request named one key, so a lookup can stand in for a scan. */
  readonly single: boolean;
}

/** No byte is this large, so it sorts after every key. */
export const AFTER_ALL_KEYS = "\u0100";

export function rangeOf(request: { readonly key: Uint8Array; readonly rangeEnd: Uint8Array }): KeyRange {
  const start = toText(request.key);
  const end = toText(request.rangeEnd);
  if (end === "") return { start, end: `${start}\0`, single: true };
  return { start, end: end === "\0" ? AFTER_ALL_KEYS : end, single: false };
}

export function contains(range: KeyRange, key: Text): boolean {
  return range.single ? key === range.start : range.start <= key && key < range.end;
}
