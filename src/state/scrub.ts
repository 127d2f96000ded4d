import { scrubTables } from "./consul/hashes.js";
import { Tables } from "./consul/tables.js";
import type { Digest } from "./digest.js";
import { bytesOf } from "./entry.js";
import { History, NEVER_COMPACTED } from "./history.js";
import { encodeSnapshot, type FrozenState } from "./snapshot.js";
import { scrubTenures } from "./timeline/stored.js";

/**
 * Feeds all of a state to a digest, one record at a time, and yields about how many bytes each cost.
 * It reads the trees and indexes that requests read, as a snapshot would not show a fault in those.
 */
export function* scrub(state: FrozenState, digest: Digest): Generator<number> {
  const { history } = state;
  const { log, compactRevision } = history;
  digest.number(history.revision).number(compactRevision).number(history.bytes);
  yield* state.scrubKeys(digest);
  yield* state.scrubLeases(digest);
  yield* scrubTables(state.consul, digest);
  yield* scrubTenures(state.timeline, digest);
  // Whatever lies before this may or may not have been swept.
  for (let position = log.positionOf(compactRevision); position < log.end; position++) {
    const change = log.at(position);
    const before = history.before(change);
    digest.entry(change);
    if (before) digest.entry(before);
    yield bytesOf(change) + (before ? bytesOf(before) : 0);
  }
  // The other parts are small and have no index, so their encoding will do, and none can be forgotten.
  const rest = { ...state, live: [], leases: [], history: new History(1, NEVER_COMPACTED, history.jumps) };
  const timeline = { ...state.timeline, tenures: [] };
  for (const chunk of encodeSnapshot({ ...rest, consul: new Tables(), timeline })) {
    digest.bytes(chunk);
    yield chunk.length;
  }
}
