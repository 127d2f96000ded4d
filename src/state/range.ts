import {
  type RangeRequest,
  type RangeResponse,
  RangeRequest_SortOrder as SortOrder,
  RangeRequest_SortTarget as SortTarget,
} from "../protocol/generated/etcd_pb.js";
import { type Entry, toKeyValue } from "./entry.js";
import { headerAt } from "./header.js";
import { rangeOf } from "./key-range.js";
import type { KeyView } from "./keyspace.js";
import { Refusal } from "./refusal.js";
import { atOnce, type Steps, sorted } from "./steps.js";
import { ascending } from "./text.js";

type Order = (a: Entry, b: Entry) => number;
type Visits = Iterable<Entry | undefined>;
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

export function checkRevision(keys: KeyView, revision: bigint): void {
  if (revision > keys.revision) throw new Refusal("future-revision");
  const { compactRevision, jumps } = keys.history;
  if (revision < compactRevision || jumps.skippedRevision(Number(revision))) throw new Refusal("compacted");
}

/** What a range request finds. */
export interface Selection {
  readonly entries: readonly Entry[];
  readonly more: boolean;
  readonly count: bigint;
}

export function readRange(keys: KeyView, request: RangeRequest): RangeResponse {
  const { entries, more, count } = atOnce(selectRange(keys, request));
  return {
    $typeName: "etcdserverpb.RangeResponse",
    header: headerAt(keys.revision),
    kvs: entries.map((entry) => toKeyValue(entry, request.keysOnly)),
    more,
    count,
  };
}

export function* selectRange(keys: KeyView, request: RangeRequest): Steps<Selection> {
  if (request.revision > 0n) checkRevision(keys, request.revision);
  const revision = request.revision > 0n ? Number(request.revision) : keys.revision;
  const range = rangeOf(request);
  const limit = request.limit > 0n ? Number(request.limit) : Infinity;
  const filter = filterOf(request);
  // One more than the limit tells whether there are more.
  const entries = request.countOnly
    ? []
    : yield* select(keys.visit(range, revision), request, filter, limit + 1);
  const more = entries.length > limit;
  const foundAll = !(request.countOnly || filter || more);
  if (more) entries.pop();
  return { entries, more, count: BigInt(foundAll ? entries.length : yield* keys.countAt(range, revision)) };
}

function select(
  visits: Visits,
  request: RangeRequest,
  filter: Filter | undefined,
  count: number,
): Steps<Entry[]> {
  const order = orderOf(request);
  // Given a target but no order and no filter, etcd cuts the range short before it sorts.
  if (order === undefined || (request.sortOrder === SortOrder.NONE && !filter))
    return first(visits, filter, count, order);
  return least(visits, filter, count, order);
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

function* first(visits: Visits, filter: Filter | undefined, count: number, order?: Order): Steps<Entry[]> {
  const found: Entry[] = [];
  for (const entry of visits) {
    if (entry && (!filter || filter(entry)) && found.push(entry) >= count) break;
    yield 1;
  }
  return order ? yield* sorted(found, order) : found;
}

/** Holds about twice `count` entries at most. The sort is stable, so ties stay in key order. */
function* least(visits: Visits, filter: Filter | undefined, count: number, order: Order): Steps<Entry[]> {
  let found: Entry[] = [];
  let worst: Entry | undefined;
  for (const entry of visits) {
    yield 1;
    if (!entry || (filter && !filter(entry)) || (worst && order(entry, worst) >= 0)) continue;
    if (found.push(entry) < 2 * count + SORT_BATCH_MIN) continue;
    found = (yield* sorted(found, order)).slice(0, count);
    worst = found.at(-1);
  }
  return (yield* sorted(found, order)).slice(0, count);
}
