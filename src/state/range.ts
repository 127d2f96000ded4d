import {
  type RangeRequest,
  type RangeResponse,
  RangeRequest_SortOrder as SortOrder,
  RangeRequest_SortTarget as SortTarget,
} from "../wire/generated/etcd_pb.js";
import { type Entry, toKeyValue } from "./entry.js";
import { headerAt } from "./header.js";
import { rangeOf } from "./key-range.js";
import type { Keyspace } from "./keyspace.js";
import { Refusal } from "./refusal.js";
import { ascending } from "./text.js";

type Order = (a: Entry, b: Entry) => number;
type Filter = (entry: Entry) => boolean;

/** With a small limit, so many entries are gathered between one sort and the next. */
const SORT_BATCH_MIN = 32;

const BY_KEY: Order = (a, b) => ascending(a.key, b.key);
const ORDERS: Partial<Record<number, Order>> = {
  [SortTarget.VERSION]: (a, b) => a.version - b.version,
  [SortTarget.CREATE]: (a, b) => a.createRevision - b.createRevision,
  [SortTarget.MOD]: (a, b) => a.modRevision - b.modRevision,
  [SortTarget.VALUE]: (a, b) => ascending(a.value, b.value),
};

export function checkRevision(keys: Keyspace, revision: bigint): void {
  if (revision > keys.revision) throw new Refusal("future-revision");
  if (revision < keys.history.compactRevision) throw new Refusal("compacted");
}

export function readRange(keys: Keyspace, request: RangeRequest): RangeResponse {
  if (request.revision > 0n) checkRevision(keys, request.revision);
  const revision = request.revision > 0n ? Number(request.revision) : keys.revision;
  const range = rangeOf(request);
  const limit = request.limit > 0n ? Number(request.limit) : Infinity;
  const filter = filterOf(request);
  // One more than the limit tells whether there are more.
  const found = request.countOnly ? [] : select(keys.scan(range, revision), request, filter, limit + 1);
  const more = found.length > limit;
  const foundAll = !(request.countOnly || filter || more);
  if (more) found.pop();
  return {
    $typeName: "etcdserverpb.RangeResponse",
    header: headerAt(keys.revision),
    kvs: found.map((entry) => toKeyValue(entry, request.keysOnly)),
    more,
    count: BigInt(foundAll ? found.length : keys.count(range, revision)),
  };
}

function select(
  entries: Iterable<Entry>,
  request: RangeRequest,
  filter: Filter | undefined,
  count: number,
): Entry[] {
  const order = orderOf(request);
  if (order === undefined) return first(entries, filter, count);
  // Given a target but no order and no filter, etcd cuts the range short before it sorts.
  if (request.sortOrder === SortOrder.NONE && !filter) return first(entries, filter, count).sort(order);
  return least(entries, filter, count, order);
}

/** Undefined for the order of a scan, which is also what an unknown order or target gets. */
function orderOf({ sortOrder, sortTarget }: RangeRequest): Order | undefined {
  const order = ORDERS[sortTarget];
  if (sortOrder === SortOrder.DESCEND) return (a, b) => (order ?? BY_KEY)(b, a);
  return sortOrder === SortOrder.ASCEND || sortOrder === SortOrder.NONE ? order : undefined;
}

function filterOf(request: RangeRequest): Filter | undefined {
  const { minModRevision, maxModRevision, minCreateRevision, maxCreateRevision } = request;
  if (!(minModRevision || maxModRevision || minCreateRevision || maxCreateRevision)) return undefined;
  const [minMod, maxMod] = [Number(minModRevision), Number(maxModRevision) || Infinity];
  const [minCreate, maxCreate] = [Number(minCreateRevision), Number(maxCreateRevision) || Infinity];
  return ({ modRevision, createRevision }) =>
    minMod <= modRevision &&
    modRevision <= maxMod &&
    minCreate <= createRevision &&
    createRevision <= maxCreate;
}

function first(entries: Iterable<Entry>, filter: Filter | undefined, count: number): Entry[] {
  const found: Entry[] = [];
  for (const entry of entries) {
    if (filter && !filter(entry)) continue;
    if (found.push(entry) >= count) break;
  }
  return found;
}

/** Holds about twice `count` entries at most. The sort is stable, so ties stay in key order. */
function least(entries: Iterable<Entry>, filter: Filter | undefined, count: number, order: Order): Entry[] {
  let found: Entry[] = [];
  let worst: Entry | undefined;
  for (const entry of entries) {
    if ((filter && !filter(entry)) || (worst && order(entry, worst) >= 0)) continue;
    if (found.push(entry) < 2 * count + SORT_BATCH_MIN) continue;
    found = found.sort(order).slice(0, count);
    worst = found.at(-1);
  }
  return found.sort(order).slice(0, count);
}
