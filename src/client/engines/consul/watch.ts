// A watch, made from the differences between one state of its keys and the next.
import type { Watching } from "../../engine.js";
import type { WatchEvent } from "../../kv-api.js";
import { follow, isSame, readThroughOutages } from "./follow.js";
import { entryOf } from "./plan.js";
import type { Requests } from "./requests.js";
import type { Snapshot, Span } from "./wire.js";

type Event = WatchEvent<Uint8Array>;

/** With a `fromRevision` of 0, the first state that it reads is where it starts. */
export async function* watch(
  requests: Requests,
  span: Span,
  fromRevision: bigint,
  watching: Watching,
): AsyncGenerator<Event> {
  let last: Snapshot | undefined;
  let floor = fromRevision;
  for await (const next of follow(requests, span, watching)) {
    const { index: revision, entries } = next;
    const late = !last && floor > 0n && (await latestChange(requests, span, next, watching)) >= floor;
    // A change that does not raise the index cannot be dated, so it is never passed over.
    const since = last && revision <= last.index ? 0n : floor;
    const events = last || late ? changes(last, next).filter((event) => event.revision >= since) : [];
    // From here on all is reported, even if the index falls.
    if (revision >= floor) floor = 0n;
    if (late || (last && mayHaveMissed(last, next, events, next.awaited)))
      watching.onGap?.({ entries: entries.map(entryOf), revision, more: false });
    last = next;
    yield* events;
  }
}

/**
 * A delete of a wider prefix leaves no trace within this one, whose index falls back to an older delete's.
 * So for an empty prefix only the whole store's index, which a missing key has, is a bound.
 */
async function latestChange(
  requests: Requests,
  { key, prefix }: Span,
  { entries, index }: Snapshot,
  watching: Watching,
): Promise<bigint> {
  if (!prefix || key === "" || entries.length > 0) return index;
  return (await readThroughOutages(requests, { key, prefix: false }, watching)).index;
}

/**
 * Consul does not say when a key was deleted, so a delete has the revision of the state that lacks it,
 * or if the index fell, the earliest that it can have.
 */
function changes(last: Snapshot | undefined, { entries, index }: Snapshot): Event[] {
  const gone = new Map(last?.entries.map((entry) => [entry.key, entry]));
  const events: Event[] = [];
  for (const entry of entries) {
    const { key, value, modRevision: revision } = entry;
    if (!isSame(entry, gone.get(key))) events.push({ type: "put", key: Buffer.from(key), value, revision });
    gone.delete(key);
  }
  events.sort((a, b) => Number(a.revision - b.revision));
  const revision = last && index <= last.index ? last.index + 1n : index;
  for (const key of gone.keys()) events.push({ type: "delete", key: Buffer.from(key), revision });
  return events;
}

function mayHaveMissed(last: Snapshot, next: Snapshot, events: readonly Event[], awaited: boolean): boolean {
  // The index falls when Consul forgets old deletes, when a wider prefix is deleted, and when it is restored.
  if (next.index <= last.index) return events.length > 0;
  if (next.index === last.index + 1n) return false;
  // A waiting query is answered at the first change, so any sign of a second is a sign of a gap.
  if (!awaited || events.length === 0 || events.some(({ revision }) => revision !== next.index)) return true;
  const created = new Map(last.entries.map(({ key, createRevision }) => [key, createRevision]));
  return next.entries.some(
    ({ key, createRevision }) => createRevision !== created.get(key) && createRevision !== next.index,
  );
}
