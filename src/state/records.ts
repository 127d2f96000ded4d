// A state as plain records, for people to study. Users and their secrets are left out.
import { Buffer } from "node:buffer";
import { type ShownRecord, shownRecords } from "./consul/shown.js";
import { bytesOf, type Entry } from "./entry.js";
import type { Lease } from "./leases.js";
import type { FrozenState } from "./snapshot.js";
import { ascending, type Text } from "./text.js";
import type { Event } from "./timeline/events.js";
import type { Tenure } from "./timeline/tenure.js";

const NAME_MAX_BYTES = 256;
const LEASE_COST_BYTES = 128;
const TIMELINE_COST_BYTES = 512;

type Shown = Readonly<Record<string, string | number>>;

/** One record as each side has it. A side that lacks it has none. */
export interface Difference {
  readonly part: "store" | "key" | "change" | "lease" | "timeline" | ShownRecord["part"];
  readonly key?: string;
  readonly own: Shown | undefined;
  readonly majority: Shown | undefined;
}

/** A key, short enough for a log. */
export function nameOf(key: Text): string {
  const name = Buffer.from(key.slice(0, NAME_MAX_BYTES), "latin1").toString();
  return key.length > NAME_MAX_BYTES ? `${name}…` : name;
}

/** Keys before leases and history, as a long copy is cut off. */
export function* recordsOf(state: FrozenState): Generator<Shown> {
  yield { part: "store", ...showStore(state) };
  for (const entry of state.live) yield { part: "key", ...showEntry(entry) };
  for (const lease of state.leases) yield { part: "lease", ...showLease(lease) };
  for (const { part, fields } of shownRecords(state.consul)) yield { part, ...fields };
  for (const change of changesOf(state, state.history.compactRevision))
    yield { part: "change", ...showEntry(change) };
  for (const each of state.timeline.events) yield { part: "timeline", ...each };
  for (const each of state.timeline.tenures) yield { part: "timeline", ...each };
}

/** Tells `found` of each difference until it returns false, and yields about how many bytes each step cost. */
export function* differences(
  own: FrozenState,
  majority: FrozenState,
  found: (difference: Difference) => boolean,
): Generator<number> {
  const [ours, theirs] = [showStore(own), showStore(majority)];
  if (!alike(ours, theirs) && !found({ part: "store", own: ours, majority: theirs })) return;

  const byKey = (a: Entry, b: Entry): number => ascending(a.key, b.key);
  const from = Math.max(own.history.compactRevision, majority.history.compactRevision);
  const entries = function* (part: "key" | "change", all: Iterable<Pair<Entry>>): Generator<number, boolean> {
    for (const { one, a, b } of all) {
      yield bytesOf(one);
      if (a && b && alike(a, b)) continue;
      if (!found({ part, key: nameOf(one.key), own: a && showEntry(a), majority: b && showEntry(b) }))
        return false;
    }
    return true;
  };
  if (!(yield* entries("key", pairs(own.live, majority.live, byKey)))) return;
  for (const { a, b } of pairs(own.leases, majority.leases, (a, b) => ascending(a.id, b.id))) {
    yield LEASE_COST_BYTES;
    if (a && b && alike(a, b)) continue;
    if (!found({ part: "lease", own: a && showLease(a), majority: b && showLease(b) })) return;
  }
  const byPart = (a: ShownRecord, b: ShownRecord): number =>
    ascending(a.part, b.part) || ascending(a.key, b.key);
  for (const { one, a, b } of pairs(shownRecords(own.consul), shownRecords(majority.consul), byPart)) {
    yield one.bytes;
    if (a && b && alike(a.fields, b.fields)) continue;
    if (!found({ part: one.part, key: nameOf(one.key), own: a?.fields, majority: b?.fields })) return;
  }
  const byRevision = (a: Entry, b: Entry): number => a.modRevision - b.modRevision;
  if (!(yield* entries("change", pairs(changesOf(own, from), changesOf(majority, from), byRevision)))) return;
  for (const list of ["events", "tenures"] as const) {
    const all = pairs<Event | Tenure>(
      own.timeline[list],
      majority.timeline[list],
      (a, b) => a.sequence - b.sequence,
    );
    for (const { a, b } of all) {
      yield TIMELINE_COST_BYTES;
      if (a && b && alike(a, b)) continue;
      if (!found({ part: "timeline", own: a && { ...a }, majority: b && { ...b } })) return;
    }
  }
}

interface Pair<T> {
  readonly one: T;
  readonly a?: T;
  readonly b?: T;
}

/** Matches up two sequences that are in the same order. */
function* pairs<T>(left: Iterable<T>, right: Iterable<T>, order: (a: T, b: T) => number): Generator<Pair<T>> {
  const others = right[Symbol.iterator]();
  let b = others.next();
  for (const a of left) {
    for (; !b.done && order(a, b.value) > 0; b = others.next()) yield { one: b.value, b: b.value };
    if (b.done || order(a, b.value) < 0) yield { one: a, a };
    else {
      yield { one: a, a, b: b.value };
      b = others.next();
    }
  }
  for (; !b.done; b = others.next()) yield { one: b.value, b: b.value };
}

/** Each change comes with the version that it replaced, if that is older than the history. */
function* changesOf({ history }: FrozenState, fromRevision: number): Generator<Entry> {
  const { log } = history;
  for (let position = log.positionOf(fromRevision); position < log.end; position++) {
    const change = log.at(position);
    const before = history.replacedBy(change);
    if (before && before.modRevision < fromRevision) yield before;
    yield change;
  }
}

function alike<T extends object>(a: T, b: T): boolean {
  for (const field in a) if (a[field] !== b[field]) return false;
  return true;
}

function showStore({ history, digest }: FrozenState): Shown {
  return {
    revision: history.revision,
    compactRevision: history.compactRevision,
    digest: digest.toString(16),
  };
}

/** The key and value have one character for each byte. */
function showEntry(entry: Entry): Shown {
  return { ...entry, lease: entry.lease.toString(16) };
}

function showLease(lease: Lease): Shown {
  return { ...lease, id: lease.id.toString(16) };
}
