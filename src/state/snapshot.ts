import { create } from "@bufbuild/protobuf";
import { AdvertiseSchema } from "../protocol/generated/command_pb.js";
import { StateChunkCodec } from "../protocol/generated/snapshot_codec.js";
import {
  type StateChunk,
  StateChunkSchema,
  StateLeaseSchema,
  StateRevisionsSchema,
} from "../protocol/generated/snapshot_pb.js";
import { type Auth, recordBytes } from "./auth/auth.js";
import { storedRecords } from "./consul/stored.js";
import type { Tables } from "./consul/tables.js";
import { type Entry, toKeyValue } from "./entry.js";
import type { FrozenKeys } from "./keyspace.js";
import type { FrozenLeases } from "./leases.js";
import { ascending } from "./text.js";
import { timelineRecords } from "./timeline/stored.js";
import type { FrozenTimeline } from "./timeline/timeline.js";

export interface FrozenState extends FrozenKeys, FrozenLeases {
  readonly digest: bigint;
  readonly auth: Auth;
  readonly consul: Tables;
  readonly timeline: FrozenTimeline;
  readonly clientUrls: ReadonlyMap<bigint, readonly string[]>;
}

// These decide where chunks end, so they are part of what makes two members' snapshots equal.
const CHUNK_BYTES = 256 * 1024;
/** More than a record's numbers take, so that a chunk of tiny records is still quick to encode. */
const RECORD_BYTES = 64;
/** Passing over a key adds nothing to the chunk, but takes time, which must be bounded too. */
const SKIP_BYTES = 4;

export function* encodeSnapshot(state: FrozenState): Generator<Uint8Array> {
  const chunk = create(StateChunkSchema);
  let bytes = 0;
  for (const added of fill(chunk, state)) {
    bytes += added;
    if (bytes < CHUNK_BYTES) continue;
    yield StateChunkCodec.encode(chunk);
    bytes = 0;
    chunk.sequence++;
    chunk.revisions = undefined;
    chunk.auth.length = 0;
    chunk.consul.length = 0;
    chunk.timeline.length = 0;
    for (const records of [chunk.members, chunk.leases, chunk.keys, chunk.changes]) records.length = 0;
  }
  chunk.last = true;
  yield StateChunkCodec.encode(chunk);
}

/** Adds the state to the chunk one record at a time, and yields the size of each. */
function* fill(chunk: StateChunk, state: FrozenState): Generator<number> {
  chunk.revisions = create(StateRevisionsSchema, {
    revision: BigInt(state.history.revision),
    compactRevision: BigInt(state.history.compactRevision),
    digest: state.digest,
    numbering: state.history.jumps.numbering,
    jumps: state.history.jumps.list.map(({ revision, consulIndex, to }) => {
      return { revision: BigInt(revision), consulIndex: BigInt(consulIndex), to: BigInt(to) };
    }),
  });
  for (const [member, urls] of [...state.clientUrls].sort(([a], [b]) => ascending(a, b))) {
    chunk.members.push(create(AdvertiseSchema, { member, clientUrls: [...urls] }));
    yield RECORD_BYTES + urls.join().length;
  }
  for (const { id, ttlSeconds, renewedIndex, remainingMs, grantedBy, renewedBy } of state.leases) {
    chunk.leases.push({
      $typeName: StateLeaseSchema.typeName,
      id,
      ttlSeconds: BigInt(ttlSeconds),
      renewedIndex: BigInt(renewedIndex),
      remainingMs: BigInt(remainingMs),
      grantedBy: BigInt(grantedBy),
      renewedBy: BigInt(renewedBy),
    });
    yield RECORD_BYTES;
  }
  yield* fillKeys(chunk, state);
  for (const record of state.auth.records()) {
    chunk.auth.push(record);
    yield RECORD_BYTES + recordBytes(record);
  }
  for (const [record, bytes] of storedRecords(state.consul)) {
    chunk.consul.push(record);
    yield RECORD_BYTES + bytes;
  }
  for (const [record, bytes] of timelineRecords(state.timeline)) {
    chunk.timeline.push(record);
    yield RECORD_BYTES + bytes;
  }
}

function* fillKeys(chunk: StateChunk, { live, history }: FrozenState): Generator<number> {
  const { log, compactRevision } = history;
  const add = (field: "keys" | "changes", entry: Entry): number => {
    chunk[field].push(toKeyValue(entry));
    return RECORD_BYTES + entry.key.length + entry.value.length;
  };
  for (const entry of live) yield entry.modRevision < compactRevision ? add("keys", entry) : SKIP_BYTES;
  for (let position = log.positionOf(compactRevision); position < log.end; position++) {
    const change = log.at(position);
    const before = history.replacedBy(change);
    if (before && before.modRevision < compactRevision) yield add("keys", before);
    yield add("changes", change);
  }
}
