import type { KeyValue } from "../protocol/generated/mvcc_pb.js";
import { type Text, toBytes } from "./text.js";

/**
 * One version of a key, or with version 0 its deletion. Never changed, so the present keys, history
 * and snapshots all share it. Revisions are numbers here: exact up to 9e15, and smaller than bigints.
 */
export interface Entry {
  readonly key: Text;
  readonly value: Text;
  readonly createRevision: number;
  readonly modRevision: number;
  readonly version: number;
  readonly lease: bigint;
}

/** The object, the headers of its strings and its place in a tree, on 64-bit V8. */
const ENTRY_OVERHEAD_BYTES = 160;

export function deletion(key: Text, revision: number): Entry {
  return { key, value: "", createRevision: 0, modRevision: revision, version: 0, lease: 0n };
}

export function isDeletion(entry: Entry): boolean {
  return entry.version === 0;
}

/** An estimate of the memory that it takes. */
export function bytesOf(entry: Entry): number {
  return ENTRY_OVERHEAD_BYTES + entry.key.length + entry.value.length;
}

// Messages are built as literals throughout the state: `create` costs more than the write itself.
export function toKeyValue(entry: Entry, keyOnly = false): KeyValue {
  return {
    $typeName: "mvccpb.KeyValue",
    key: toBytes(entry.key),
    createRevision: BigInt(entry.createRevision),
    modRevision: BigInt(entry.modRevision),
    version: BigInt(entry.version),
    value: toBytes(keyOnly ? "" : entry.value),
    lease: entry.lease,
  };
}
