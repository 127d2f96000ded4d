import type { Api, Place } from "../../protocol/dashboard.js";
import type { Access } from "../../state/auth/access.js";
import { spanOfPrefix } from "../../state/consul/tree.js";
import type { Text } from "../../state/text.js";
import type { StateView } from "../../state/view.js";
import { KEY_SHOWN_BYTES } from "./query.js";

export const START: Place = { key: "", skip: 0 };

export interface Item {
  readonly key: Text;
  readonly value: Text;
  readonly created: number;
  readonly modified: number;
  readonly owner: string | null;
}

/** The keys of one API that one caller may read. Nothing may be applied while a walk is under way. */
export class KeyBrowser {
  constructor(
    private readonly state: StateView,
    private readonly api: Api,
    private readonly access: Access | undefined,
  ) {}

  /** In order. It leaps over what may not be read, so its cost does not depend on how much that is. */
  *walk(prefix: Text, from: Place = START): Generator<[Item, Place]> {
    let last: Place | undefined;
    for (const item of this.#readable(from.key > prefix ? from.key : prefix, spanOfPrefix(prefix).end)) {
      const key = item.key.slice(0, KEY_SHOWN_BYTES);
      last = { key, skip: last?.key === key ? last.skip + 1 : 0 };
      if (key !== from.key || last.skip >= from.skip) yield [item, last];
    }
  }

  /** As `walk`, but all that lies beyond a further slash is one folder, which costs one look-up. */
  *browse(prefix: Text, from: Place = START): Generator<[Item | Text, Place]> {
    for (let next: Place | undefined = from; next; ) {
      const walk = this.walk(prefix, next);
      next = undefined;
      for (const [item, place] of walk) {
        const folder = place.key.slice(0, place.key.indexOf("/", prefix.length) + 1);
        yield [folder || item, place];
        if (folder === "") continue;
        next = { key: spanOfPrefix(folder).end, skip: 0 };
        break;
      }
    }
  }

  *#readable(start: Text, end: Text): Generator<Item> {
    for (let at = start; at < end; ) {
      const span = this.access ? this.access.readableFrom(at) : { start: at, end };
      if (span === undefined) return;
      at = span.end < end ? span.end : end;
      yield* this.api === "etcd" ? this.#etcd(span.start, at) : this.#consul(span.start, at);
    }
  }

  *#etcd(start: Text, end: Text): Generator<Item> {
    for (const { key, value, createRevision, modRevision, lease } of this.state.scan({
      start,
      end,
      single: false,
    })) {
      const owner = lease === 0n ? null : lease.toString(16);
      yield { key, value, created: createRevision, modified: modRevision, owner };
    }
  }

  *#consul(start: Text, end: Text): Generator<Item> {
    for (const [key, pair] of this.state.consul.tables.pairs.under("", start)) {
      if (key >= end) return;
      const owner = pair.session || null;
      yield { key, value: pair.value, created: pair.createIndex, modified: pair.modifyIndex, owner };
    }
  }
}

/** Takes one page from a walk, and says where the next begins. */
export function pageOf<T>(walk: Iterable<[T, Place]>, size: number): [[T, Place][], next: Place | null] {
  const rows: [T, Place][] = [];
  for (const row of walk) {
    if (rows.length === size) return [rows, row[1]];
    rows.push(row);
  }
  return [rows, null];
}
