import { BTree } from "../../base/btree.js";
import type { Span } from "../auth/ranges.js";
import { AFTER_ALL_KEYS } from "../key-range.js";
import { ascending, type Text } from "../text.js";

/** An object, the headers of its strings and its place in a tree, on 64-bit V8. */
const OVERHEAD_BYTES = 160;

/** An ordered map that knows about how much memory it takes. Its values are never changed. */
export class Tree<Value> {
  #tree = new BTree<Text, Value>(undefined, ascending);
  #bytes = 0;

  constructor(private readonly extraBytes: (value: Value) => number = () => 0) {}

  get bytes(): number {
    return this.#bytes;
  }

  get size(): number {
    return this.#tree.size;
  }

  get(key: Text): Value | undefined {
    return this.#tree.get(key);
  }

  set(key: Text, value: Value): void {
    const before = this.#tree.get(key);
    this.#bytes += this.bytesOf(key, value) - (before === undefined ? 0 : this.bytesOf(key, before));
    this.#tree.set(key, value);
  }

  delete(key: Text): void {
    const before = this.#tree.get(key);
    if (before === undefined) return;
    this.#bytes -= this.bytesOf(key, before);
    this.#tree.delete(key);
  }

  /** In key order, from a key that has the prefix. The tree must not change until the caller is done. */
  *under(prefix: Text = "", from = prefix): Generator<[Text, Value]> {
    for (const pair of this.#tree.entries(from)) {
      if (!pair[0].startsWith(prefix)) return;
      yield pair;
    }
  }

  valuesUnder(prefix: Text = ""): Value[] {
    return Array.from(this.under(prefix), ([, value]) => value);
  }

  /** Takes constant time. */
  clone(): Tree<Value> {
    const copy = new Tree(this.extraBytes);
    copy.#tree = this.#tree.clone();
    copy.#bytes = this.#bytes;
    return copy;
  }

  bytesOf(key: Text, value: Value): number {
    return OVERHEAD_BYTES + key.length + this.extraBytes(value);
  }
}

export function spanOfKey(key: Text): Span {
  return { start: key, end: `${key}\0` };
}

export function spanOfPrefix(prefix: Text): Span {
  let last = prefix.length - 1;
  while (prefix[last] === "\xff") last--;
  if (last < 0) return { start: prefix, end: AFTER_ALL_KEYS };
  return { start: prefix, end: prefix.slice(0, last) + String.fromCharCode(prefix.charCodeAt(last) + 1) };
}
