// Reads the snapshot and the log of an open Storage, a slice at a time, while later entries are written.

import type { SnapshotListing } from "../protocol/generated/storage_pb.js";
import type { Entry, Position } from "../raft/durable.js";
import { asBuffer } from "./bytes.js";
import type { Directory } from "./directory.js";
import { Damage, StorageError } from "./errors.js";
import { segmentName } from "./names.js";
import { type Batch, bodyPromisedBy, decodeRecord, HEADER_BYTES } from "./record.js";
import { SLICE_BYTES } from "./scrub.js";
import type { Segment } from "./segment.js";
import { readSnapshot, type SnapshotHeader } from "./snapshot-file.js";

/** Is handed only what has passed its checksum. To give up, it throws. */
export interface StateReader {
  chunk(bytes: Uint8Array): void;
  /** Comes once, after the last chunk and before any entry. With no snapshot there is no header. */
  snapshotEnded(header: SnapshotHeader | undefined): void;
  /** The next committed entries. */
  entries(entries: readonly Entry[]): Promise<void>;
}

/** The files that count at one moment, and how much of each segment is durable. */
export interface StateFiles {
  readonly snapshot: SnapshotListing | undefined;
  readonly segments: readonly Pick<Segment, "sequence" | "salt" | "bytes">[];
}

/** Reads as far as `end`, which is committed and durable, and not before the snapshot. */
export async function readBack(
  directory: Directory,
  { snapshot, segments }: StateFiles,
  end: Position,
  reader: StateReader,
): Promise<void> {
  const header = snapshot && (await readSnapshot(directory, snapshot, (bytes) => reader.chunk(bytes)));
  reader.snapshotEnded(header);
  let last: Position = header ?? { index: 0, term: 0 };
  /** The entries after `last`, which a later record may still replace. */
  const pending: Entry[] = [];
  const handOver = async (throughIndex: number): Promise<void> => {
    const entries = pending.splice(0, Math.max(0, Math.min(throughIndex, end.index) - last.index));
    last = entries.at(-1) ?? last;
    if (entries.length > 0) await reader.entries(entries);
  };

  for (const segment of segments) {
    await readRecords(directory, segment, ({ previous, entries, commitIndex }) => {
      pending.length = Math.min(pending.length, Math.max(0, previous.index - last.index));
      for (const entry of entries) {
        // A copy, or one small value would keep its whole slice in memory.
        if (entry.index === last.index + pending.length + 1)
          pending.push({ ...entry, data: new Uint8Array(entry.data) });
      }
      return handOver(commitIndex);
    });
  }
  await handOver(end.index);
  if (last.index === end.index && last.term === end.term) return;
  throw new StorageError(
    "damaged",
    `the log in ${directory.path} gives entry ${last.index} of term ${last.term}, where entry ${end.index} of term ${end.term} was applied`,
  );
}

function readRecords(
  directory: Directory,
  { sequence, salt, bytes }: StateFiles["segments"][number],
  take: (batch: Batch) => Promise<void>,
): Promise<void> {
  const name = segmentName(sequence);
  return directory.reading(name, async (file) => {
    /** What has been read from `offset` on. */
    let ahead = asBuffer(new Uint8Array());
    for (let offset = 0; offset < bytes; ) {
      const readAhead = async (length: number): Promise<Buffer> =>
        asBuffer(await file.read(offset, Math.min(Math.max(length, SLICE_BYTES), bytes - offset)));
      if (ahead.length < HEADER_BYTES) ahead = await readAhead(HEADER_BYTES);
      const length = HEADER_BYTES + (bodyPromisedBy(ahead, salt, offset)?.bytes ?? 0);
      if (ahead.length < length) ahead = await readAhead(length);
      const record = decodeRecord(ahead, salt, offset, 0);
      if (record === undefined)
        throw new Damage(directory.path, name, `has a bad record at byte ${offset}`, offset);
      await take(record.batch);
      ahead = ahead.subarray(length);
      offset += length;
    }
  });
}
