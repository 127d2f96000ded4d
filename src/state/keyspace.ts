import { BTree, rankOf } from "../base/btree.js";
import type { Digest } from "./digest.js";
import { bytesOf, deletion, type Entry, isDeletion } from "./entry.js";
import { History, NEVER_COMPACTED } from "./history.js";
import { contains, type KeyRange } from "./key-range.js";
import { Refusal } from "./refusal.js";
import type { Steps } from "./steps.js";
import { ascending, byText, type Text } from "./text.js";

type Attachment = Pick<Entry, "lease" | "key">;
const ATTACHMENT_BYTES = 128;
/** Fewer than the keys under any node above the leaves, so the scrub reads the size of each. */
const RANK_CHECK_KEYS = 128;

function byLeaseThenKey(a: Attachment, b: Attachment): number {
  return ascending(a.lease, b.lease) || byText(a.key, b.key);
}

export interface FrozenKeys {
  /** In key order, as often as it is asked. */
  readonly live: Iterable<Entry>;
  readonly history: History;
  scrubKeys(digest: Digest): Iterable<number>;
}

export type KeyView = Pick<
  Keyspace,
  "revision" | "history" | "scan" | "visit" | "countAt" | "keysOf" | "countOf" | "clone"
>;

/** The keys, now and at every retained revision. */
export class Keyspace {
  #history: History;
  /** Holds no deletions, so a read of the present never pays for history. */
  #live = new BTree<Text, Entry>(undefined, byText);
  /** Exactly the keys of `#live` that have a lease. */
  #leased = new BTree<Attachment, undefined>(undefined, byLeaseThenKey);
  /** The sum of `bytesOf` over `#live`. */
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
  scan(range: KeyRange): Iterable<Entry> {
    if (!range.single) return this.#scanPresent(range);
    const entry = this.#live.get(range.start);
    return entry ? [entry] : [];
  }

  /** As `scan`, at any retained revision. Undefined stands for a key that it passed over. */
  visit(range: KeyRange, revision: number): Iterable<Entry | undefined> {
    return revision < this.revision ? this.#visitPast(range, revision) : this.scan(range);
  }

  count({ start, end }: KeyRange): number {
    return start < end ? rankOf(this.#live, end) - rankOf(this.#live, start) : 0;
  }

  *countAt(range: KeyRange, revision: number): Steps<number> {
    let count = this.count(range);
    if (revision === this.revision) return count;
    const { log } = this.#history;
    const since = log.positionOf(revision + 1);
    if (log.end - since > count) {
      count = 0;
      for (const entry of this.#visitPast(range, revision)) {
        if (entry) count++;
        yield 1;
      }
      return count;
    }
    // The usual case for the pages of a long list: undoing the few changes beats visiting every key.
    for (let position = since; position < log.end; position++) {
      const change = log.at(position);
      if (change.version <= 1 && contains(range, change.key)) count += isDeletion(change) ? 1 : -1;
      yield 1;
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

  countOf(lease: bigint): number {
    return rankOf(this.#leased, { lease: lease + 1n, key: "" }) - rankOf(this.#leased, { lease, key: "" });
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
    // One that was found by subtraction would take all the history before the jump with it.
    const skipped = this.#history.jumps.skippedRevision(revision);
    if (skipped || revision <= this.#history.compactRevision) throw new Refusal("compacted");
    if (revision > this.revision) throw new Refusal("future-revision");
    this.#history = this.#history.compact(revision);
  }

  /** Keeps the present keys, and counts all before this later revision as compacted. */
  beginAt(revision: number): void {
    this.#history = new History(revision, revision);
  }

  /** A copy to read, safe from later writes and sweeps. */
  clone(): KeyView {
    const copy = new Keyspace(this.#history.clone());
    copy.#live = this.#live.clone();
    copy.#leased = this.#leased.clone();
    return copy;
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
        let rank = 0;
        for (const [key, entry] of live.entries()) {
          const counted = ++rank % RANK_CHECK_KEYS !== 0 || rankOf(live, key) === rank - 1;
          digest.entry(entry).number(Number(counted && key === entry.key && live.get(key) === entry));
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

  *#visitPast(range: KeyRange, revision: number): Generator<Entry | undefined> {
    const replaced = this.#history.replacedSince(range, revision);
    let next = replaced.next().value;
    for (const entry of this.#scanPresent(range)) {
      for (; next && next.key <= entry.key; next = replaced.next().value) yield unlessDeleted(next);
      yield entry.modRevision <= revision ? entry : undefined;
    }
    for (; next; next = replaced.next().value) yield unlessDeleted(next);
  }
}

function unlessDeleted(entry: Entry): Entry | undefined {
  return isDeletion(entry) ? undefined : entry;
}
