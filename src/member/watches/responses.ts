import type { WatchResponse } from "../../protocol/generated/etcd_pb.js";
import { type Event, Event_EventType as EventType } from "../../protocol/generated/mvcc_pb.js";
import { bytesOf, type Entry, isDeletion, toKeyValue } from "../../state/entry.js";
import { headerAt } from "../../state/header.js";

/** Stands for the whole stream in a progress notice, and for no watch in a refusal. */
export const NO_WATCH_ID = -1n;

/** etcd's size: its largest request and some overhead. */
const FRAGMENT_BYTES = 2 * 1024 * 1024;

// Rough costs of building, encoding and sending, in units of a look at one change.
const RESPONSE_COST = 48;
const EVENT_COST = 16;
const BYTES_PER_COST = 128;

/** An event, not yet copied out of history. */
export interface Match {
  readonly change: Entry;
  readonly before: Entry | undefined;
}

/** More than its event takes on the wire. */
export function matchBytes({ change, before }: Match): number {
  return bytesOf(change) + (before ? bytesOf(before) : 0);
}

/** With no other fields, it is a progress notice. */
export function response(watchId: bigint, revision: number, fields?: Partial<WatchResponse>): WatchResponse {
  return {
    $typeName: "etcdserverpb.WatchResponse",
    header: headerAt(revision),
    watchId,
    created: false,
    canceled: false,
    compactRevision: 0n,
    cancelReason: "",
    fragment: false,
    events: [],
    ...fields,
  };
}

export function refusal(revision: number, cancelReason: string): WatchResponse {
  return response(NO_WATCH_ID, revision, { created: true, canceled: true, cancelReason });
}

/** Like etcd's, its header has no revision: a client must not take it for progress. */
export function compacted(watchId: bigint, compactRevision: number): WatchResponse {
  return response(watchId, 0, { canceled: true, compactRevision: BigInt(compactRevision) });
}

/**
 * One response or, if the watch allows, several fragments, each built when it is asked for. The header
 * names the revision that the watch has reached, not the store's, because some clients resume from it.
 */
export function* eventResponses(
  watch: { readonly id: bigint; readonly next: number; readonly fragment: boolean },
  matches: readonly Match[],
): Generator<WatchResponse, undefined> {
  const revision = watch.next - 1;
  let events: Event[] = [];
  let bytes = 0;
  for (const match of matches) {
    if (watch.fragment && bytes > 0 && bytes + matchBytes(match) >= FRAGMENT_BYTES) {
      yield response(watch.id, revision, { events, fragment: true });
      [events, bytes] = [[], 0];
    }
    events.push(toEvent(match));
    bytes += matchBytes(match);
  }
  yield response(watch.id, revision, { events });
}

export function costOf({ events }: WatchResponse): number {
  let bytes = 0;
  for (const { kv, prevKv } of events) {
    bytes += (kv ? kv.key.length + kv.value.length : 0) + (prevKv?.value.length ?? 0);
  }
  return RESPONSE_COST + events.length * EVENT_COST + bytes / BYTES_PER_COST;
}

/** The watches that a write woke are served in a row, and share one copy of it. */
let latest: (Match & { readonly event: Event }) | undefined;

function toEvent({ change, before }: Match): Event {
  if (latest?.change === change && latest.before === before) return latest.event;
  const type = isDeletion(change) ? EventType.DELETE : EventType.PUT;
  const event: Event = { $typeName: "mvccpb.Event", type, kv: toKeyValue(change) };
  if (before) event.prevKv = toKeyValue(before);
  latest = { change, before, event };
  return event;
}
