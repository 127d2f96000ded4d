// Turns what an entry did to keys into tenures. Only the entry's result counts, as no client saw its steps:
// a waiter whose lease ends in the same entry as the holder's never held.
import type { Change } from "../../protocol/generated/consul_pb.js";
import { Ending, Layout } from "../../protocol/generated/timeline_pb.js";
import type { Pair, Tables } from "../consul/tables.js";
import type { Digest } from "../digest.js";
import { isDeletion } from "../entry.js";
import type { History } from "../history.js";
import type { Operation } from "../operation.js";
import type { Text } from "../text.js";
import { keyOf, LOCK_KEY_SUFFIX, type LockName, NAME_MAX_BYTES } from "./tenure.js";
import type { Timeline } from "./timeline.js";

type Cause = Operation["case"] | Change["change"]["case"];

/** The entries that end leases or sessions. */
const ENDINGS = new Map<Cause, Ending>([
  ["expireLeases", Ending.EXPIRED],
  ["revokeLease", Ending.REVOKED],
  ["verdicts", Ending.EXPIRED],
  ["destroySession", Ending.REVOKED],
]);

/** On etcd's API. The entry's changes begin at `position`. */
export function followKeys(
  timeline: Timeline,
  log: History["log"],
  position: number,
  cause: Cause,
  digest: Digest,
): void {
  // Most entries touch no queue, and must not pay for these.
  let touched: { names: Set<Text>; fates: Map<Text, Ending> } | undefined;
  for (let at = position; at < log.end; at++) {
    const change = log.at(at);
    const name = timeline.queues.update(change);
    if (name === undefined) continue;
    touched ??= { names: new Set(), fates: new Map() };
    touched.names.add(name);
    if (isDeletion(change)) touched.fates.set(change.key, ENDINGS.get(cause) ?? Ending.DELETED);
    else if (!change.key.endsWith(`/${change.lease.toString(16)}`) || change.lease === 0n)
      touched.fates.set(change.key, Ending.DETACHED);
  }
  if (touched) for (const name of touched.names) settleQueue(timeline, name, touched.fates, digest);
}

/** On Consul's API. */
export function followPairs(
  timeline: Timeline,
  { pairs }: Tables,
  keys: readonly Text[],
  cause: Cause,
  digest: Digest,
): void {
  for (const key of keys) {
    const lock = lockNameOf(key);
    if (lock.name.length > NAME_MAX_BYTES) continue;
    const [held, pair] = [timeline.holderOf(lock), pairs.get(key)];
    if (held) {
      // A plain put resets the count of acquires, and ends nothing.
      if (pair?.session === held.owner && tokenOf(pair) <= held.token) continue;
      const stands = pair !== undefined && pair.createIndex <= held.token;
      timeline.end(held, ENDINGS.get(cause) ?? (stands ? Ending.RELEASED : Ending.DELETED), digest);
    }
    if (pair?.session)
      timeline.begin(lock, { owner: pair.session, value: pair.value, token: tokenOf(pair) }, digest);
  }
}

/** A snapshot that was imported from etcd has holders and no record of them. */
export function adoptHolders(timeline: Timeline): void {
  const unrecorded = [...timeline.queues.names()].filter(
    (name) => !timeline.holderOf({ name, layout: Layout.QUEUE }),
  );
  for (const name of unrecorded.sort()) settleQueue(timeline, name, new Map());
}

function settleQueue(timeline: Timeline, name: Text, fates: Map<Text, Ending>, digest?: Digest): void {
  const lock = { name, layout: Layout.QUEUE };
  const [held, first] = [timeline.holderOf(lock), timeline.queues.next(name)];
  if (held?.token === first?.token && held?.owner === first?.owner) return;
  if (held) timeline.end(held, fates.get(keyOf(held)) ?? Ending.DISPLACED, digest);
  if (first) timeline.begin(lock, first, digest);
}

function lockNameOf(key: Text): LockName {
  return key.endsWith(LOCK_KEY_SUFFIX)
    ? { name: key.slice(0, -LOCK_KEY_SUFFIX.length), layout: Layout.LOCK_KEY }
    : { name: key, layout: Layout.PLAIN_KEY };
}

/** As the library counts it: each acquire of a key takes an index, so these rise. */
function tokenOf({ createIndex, lockIndex }: Pair): number {
  return createIndex + Math.max(0, lockIndex - 1);
}
