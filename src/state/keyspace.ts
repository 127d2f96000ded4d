import { BTree } from "../base/btree.js";
import type { Digest } from "./digest.js";
import { bytesOf, deletion, type Entry, isDeletion } from "./entry.js";
import { History, NEVER_COMPACTED } from "./history.js";
import { contains, type KeyRange } from "./key-range.js";
import { Refusal } from "./refusal.js";
import { ascending, byText, type Text } from "./text.js";

type Attachment = Pick<Entry, "lease" | "key">;
const ATTACHMENT_BYTES = 128;

function byLeaseThenKey(a: Attachment, b: Attachment): number {
  return ascending(a.lease, b.lease) || byText(a.key, b.key);
}

export interface FrozenKeys {
  /** In key order, as often as it is asked. */
  readonly live: Iterable<Entry>;
  readonly history: History;
  scrubKeys(digest: Digest): Iterable<number>;
}

/** The keys, now and at every retained revision. */
export class Keyspace {
  #history: History;
  /** Holds no deletions, so a read of the present never pays for history. */
  #live = new BTree<Text, Entry>(undefined, byText);
  #leased = new BTree<Attachment, undefined>(undefined, byLeaseThenKey);
  #liveBytes = 0;

  constructor(history = new History(1, NEVER_COMPACTED)) {
    this.#history = history;
  }

  get history(): History {
    return this.#history;
  }

  get revision(): number {
    return this.#history.revision;
  }

  get liveBytes(): number {
    return this.#liveBytes;
  }

  get(key: Text): Entry | undefined {
    return this.#live.get(key);
  }

  /** In key order. The keyspace must not change until the caller is done. */
  scan(range: KeyRange, revision = this.revision): Iterable<Entry> {
    if (revision < this.revision) return this.#scanPast(range, revision);
    if (!range.single) return this.#scanPresent(range);
    const entry = this.#live.get(range.start);
    return entry ? [entry] : [];
  }

  count(range: KeyRange, revision: number): number {
    if (range.start >= range.end) return 0;
    let count = this.#live.forRange(range.start, range.end, false);
    if (revision === this.revision) return count;
    const { log } = this.#history;
    const since = log.positionOf(revision + 1);
    if (log.end - since > count) {
      count = 0;
      for (const _ of this.#scanPast(range, revision)) count++;
      return count;
    }
    // The usual case for the pages of a long list: undoing the few changes beats visiting every key.
    for (let position = since; position < log.end; position++) {
      const change = log.at(position);
      if (change.version <= 1 && contains(range, change.key)) count += isDeletion(change) ? 1 : -1;
    }
    return count;
  }

  /** In key order. */
  keysOf(lease: bigint): Text[] {
    const keys: Text[] = [];
    for (const attachment of this.#leased.keys({ lease, key: "" })) {
      if (attachment.lease !== lease) break;
      keys.push(attachment.key);
    }
    return keys;
  }

  /** Makes a change, given what `get` returns for its key. */
  write(change: Entry, before: Entry | undefined): void {
    if (before) {
      this.#liveBytes -= bytesOf(before);
      if (before.lease !== 0n) this.#leased.delete(before);
    }
    if (isDeletion(change)) this.#live.delete(change.key);
    else this.insert(change);
    this.#history.record(change, before);
  }

  remove(entry: Entry, revision: number): void {
    this.write(deletion(entry.key, revision), entry);
  }

  /** Adds a key and leaves no trace in history. */
  insert(entry: Entry): void {
    this.#live.set(entry.key, entry);
    this.#liveBytes += bytesOf(entry);
    if (entry.lease !== 0n) this.#leased.set(entry, undefined);
  }

  compact(revision: number): void {
    if (revision <= this.#history.compactRevision) throw new Refusal("compacted");
    if (revision > this.revision) throw new Refusal("future-revision");
    this.#history = this.#history.compact(revision);
  }

  /** Keeps the present keys, and counts all before this later revision as compacted. */
  beginAt(revision: number): void {
    this.#history = new History(revision, revision);
  }

  /** The present keys and their history, safe from later writes and sweeps. */
  freeze(): FrozenKeys {
    const [live, leased, liveBytes] = [this.#live.clone(), this.#leased.clone(), this.#liveBytes];
    return {
      live: { [Symbol.iterator]: () => live.values() },
      history: this.#history.clone(),
      // A walk reads only a tree's leaves. Looking each key up reads the nodes above them too.
      *scrubKeys(digest) {
        digest.number(liveBytes);
        for (const [key, entry] of live.entries()) {
          digest.entry(entry).number(Number(key === entry.key && live.get(key) === entry));
          yield bytesOf(entry);
        }
        for (const attachment of leased.keys()) {
          digest
            .bigint(attachment.lease)
            .text(attachment.key)
            .number(Number(leased.has(attachment)));
          yield ATTACHMENT_BYTES + attachment.key.length;
        }
      },
    };
  }

  *#scanPresent(range: KeyRange): Generator<Entry> {
    for (const entry of this.#live.values(range.start)) {
      if (entry.key >= range.end) return;
      yield entry;
    }
  }

  *#scanPast(range: KeyRange, revision: number): Generator<Entry> {
    const replaced = this.#history.replacedSince(range, revision);
    let next = replaced.next().value;
    for (const entry of this.#scanPresent(range)) {
      for (; next && next.key <= entry.key; next = replaced.next().value) yield next;
      if (entry.modRevision <= revision) yield entry;
    }
    for (; next; next = replaced.next().value) yield next;
  }
}
