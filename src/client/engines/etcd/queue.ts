// Reads the queue of a name, which is laid out as protocol/lock-keys.ts says.

import {
  RangeRequest_SortOrder as SortOrder,
  RangeRequest_SortTarget as SortTarget,
} from "../../../protocol/generated/etcd_codec.js";
import type { RangeResponse } from "../../../protocol/generated/etcd_pb.js";
import type { KeyValue } from "../../../protocol/generated/mvcc_pb.js";
import { contendedName, decodeContenderValue, queuePrefix } from "../../../protocol/lock-keys.js";
import type { Holder } from "../../api.js";
import { textOf } from "../../kv.js";
import { type KeyRange, rangeOf } from "./key-range.js";
import { type RANGE, type RequestOf, revisionOf } from "./methods.js";

/** The first page nearly always has the answer. Later ones get through the keys of nested names. */
const FIRST_PAGE_KEYS = 4n;
const LATER_PAGE_KEYS = 256n;

export type ReadPage = (request: RequestOf<typeof RANGE>) => Promise<RangeResponse>;

/** A contender, or the lack of one, as of a revision. */
export interface Found {
  readonly contender: KeyValue | undefined;
  readonly revision: bigint;
}

export function queueRange(name: string): KeyRange {
  return rangeOf({ key: Buffer.from(queuePrefix(name)), prefix: true });
}

/** Another program's contender has no id, so its key stands in, and its value is shown as it is. */
export function holderOf({ key, value: stored, createRevision: token }: KeyValue): Holder {
  const text = textOf(stored);
  const { id, value } = decodeContenderValue(text) ?? { id: textOf(key), value: text };
  return { id, value, token };
}

export function findOldest(name: string, read: ReadPage): Promise<Found> {
  return find(name, read, SortOrder.ASCEND, 0n, () => true);
}

/** Finds the youngest matching contender that was created before this revision. */
export function findAhead(
  name: string,
  read: ReadPage,
  revision: bigint,
  matches: (contender: KeyValue) => boolean = () => true,
): Promise<Found> {
  return find(name, read, SortOrder.DESCEND, revision - 1n, matches);
}

/** The pages need not share a revision: no key can appear among the create revisions already passed. */
async function find(
  name: string,
  read: ReadPage,
  sortOrder: SortOrder,
  from: bigint,
  matches: (contender: KeyValue) => boolean,
): Promise<Found> {
  const query = { ...queueRange(name), sortTarget: SortTarget.CREATE, sortOrder };
  let cursor = from;
  let limit = FIRST_PAGE_KEYS;
  for (;;) {
    const bound =
      sortOrder === SortOrder.ASCEND ? { minCreateRevision: cursor } : { maxCreateRevision: cursor };
    const page = await read({ ...query, ...bound, limit });
    const contender = page.kvs.find(
      (each) => contendedName(textOf(each.key), each.lease) === name && matches(each),
    );
    const last = page.kvs.at(-1);
    if (contender || !page.more || !last) return { contender, revision: revisionOf(page) };
    // One transaction can create many keys, so the last revision is read again, with more room if it fills a page.
    limit = last.createRevision === cursor ? 2n * limit : LATER_PAGE_KEYS;
    cursor = last.createRevision;
  }
}
