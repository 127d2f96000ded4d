import { crc32 } from "node:zlib";
import { bytesOf, type Entry } from "./entry.js";
import type { FrozenKeys } from "./keyspace.js";

/** About a millisecond of work. */
const SLICE_BYTES = 128 * 1024;
/** Passing over a version adds nothing to the hash, but takes time, which must be bounded too. */
const SKIP_BYTES = 32;

/**
 * Hashes the keys as they stood at a retained revision, and yields after each slice. The hash is a sum, so it
 * depends neither on later writes, which decide where a version is found, nor on compaction.
 */
export function* hashKeys(keys: FrozenKeys, revision: number): Generator<void, number> {
  let sum = 0;
  let bytes = 0;
  for (const entry of versionsSince(keys, revision)) {
    const stood = entry !== undefined && entry.modRevision <= revision;
    if (stood) sum = (sum + hashOf(entry)) >>> 0;
    bytes += stood ? bytesOf(entry) : SKIP_BYTES;
    if (bytes < SLICE_BYTES) continue;
    bytes = 0;
    yield;
  }
  return sum;
}

/** The present versions, and for each change after the revision the version that it replaced, if any. */
function* versionsSince({ live, history }: FrozenKeys, revision: number): Generator<Entry | undefined> {
  yield* live;
  const { log } = history;
  for (let position = log.positionOf(revision + 1); position < log.end; position++) {
    yield history.replacedBy(log.at(position));
  }
}

function hashOf({ key, value, createRevision, modRevision, version, lease }: Entry): number {
  const crc = crc32(
    value,
    crc32(`${createRevision} ${modRevision} ${version} ${lease} ${key.length} ${key}`),
  );
  // A CRC is linear, so the same damage to two keys would too often cancel in a sum.
  const mixed = Math.imul(crc ^ (crc >>> 16), 0x9e3779b1);
  return (mixed ^ (mixed >>> 15)) >>> 0;
}
