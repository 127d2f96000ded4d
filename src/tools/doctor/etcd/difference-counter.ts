import type { KeyValue } from "../../../protocol/generated/mvcc_pb.js";
import type { Differences, Key, Split, Variant } from "../facts.js";
import { keyOf, type Page } from "./pages.js";

export const KEYS_LISTED_MAX = 20;
/** More ways to divide a cluster than this would name no further member. */
const SPLITS_MAX = 1000;

/** Counts the keys that differ, and keeps the first few. */
export class DifferenceCounter {
  #count = 0;
  #revision = 0n;
  readonly #keys: Differences["keys"][number][] = [];
  readonly #splits = new Map<string, Split>();

  /** Takes pages, by member, that begin at one key. Returns the last key that all cover, unless they all end. */
  add(pages: ReadonlyMap<string, Page>, revision: bigint): Key | undefined {
    const [coveredTo] = [...pages.values()].flatMap(({ last }) => last ?? []).sort();
    const cursors = [...pages].map(([id, { kvs }]) => ({
      id,
      kvs,
      keys: kvs.map(({ key }) => keyOf(key)),
      at: 0,
    }));
    for (;;) {
      const [key] = cursors.flatMap(({ keys, at }) => keys[at] ?? []).sort();
      if (key === undefined || (coveredTo !== undefined && key > coveredTo)) return coveredTo;
      const groups: { members: string[]; kv: KeyValue | undefined }[] = [];
      for (const cursor of cursors) {
        const kv = cursor.keys[cursor.at] === key ? cursor.kvs[cursor.at++] : undefined;
        const group = groups.find((each) => same(each.kv, kv));
        if (group) group.members.push(cursor.id);
        else groups.push({ members: [cursor.id], kv });
      }
      if (groups.length === 1) continue;
      if (this.#count++ === 0) this.#revision = revision;
      const split = groups.map(({ members }) => members);
      if (this.#splits.size < SPLITS_MAX) this.#splits.set(split.join(" "), split);
      if (this.#keys.length === KEYS_LISTED_MAX) continue;
      this.#keys.push({
        key,
        variants: groups.map(({ members, kv }) => ({ members, held: kv && heldOf(kv) })),
      });
    }
  }

  differences(basis: Differences["basis"]): Differences | undefined {
    if (this.#count === 0) return undefined;
    return {
      basis,
      revision: this.#revision,
      count: this.#count,
      keys: this.#keys,
      splits: [...this.#splits.values()],
    };
  }
}

function same(a: KeyValue | undefined, b: KeyValue | undefined): boolean {
  if (!a || !b) return a === b;
  return (
    a.createRevision === b.createRevision &&
    a.modRevision === b.modRevision &&
    a.version === b.version &&
    a.lease === b.lease &&
    Buffer.compare(a.value, b.value) === 0
  );
}

function heldOf({ createRevision, modRevision, version, lease, value }: KeyValue): Variant["held"] {
  return { createRevision, modRevision, version, lease, valueBytes: value.length };
}
