// A log segment is a row of records, one for each group commit. docs/internals/formats.md gives the layout.
import { assert } from "../base/assert.js";
import type { Entry, Position } from "../raft/durable.js";
import { checksum, readUint64, writeUint64 } from "./bytes.js";
import { BadContent, checkCounts } from "./errors.js";

/** Says: cut the log back to `previous`, then add these entries. */
export interface Batch {
  readonly previous: Position;
  readonly entries: readonly Entry[];
  readonly commitIndex: number;
}

/** Where each field of a record's header starts. */
const AT = { tag: 0, headerCrc: 4, bodyCrc: 8, bodyBytes: 12, index: 16, term: 24, commitIndex: 32 } as const;
export const HEADER_BYTES = 40;
/** Term (8 bytes), kind (1), length of the data (4). */
const ENTRY_HEADER_BYTES = 13;
/** Recovery reads a segment in one piece. */
const RECORD_MAX_BYTES = 2 ** 30;

/** Half of a segment's salt opens each of its records, so that recovery can search for them. */
function tagOf(salt: bigint): number {
  return Number(salt >> 32n);
}

/** The other half and the offset seed the CRC, so no value passes for a record: not even a copy of one. */
function headerChecksum(header: Buffer, salt: bigint, offset: number): number {
  return checksum(header.subarray(AT.bodyCrc, HEADER_BYTES), (Number(salt & 0xffff_ffffn) ^ offset) >>> 0);
}

/** Cuts entries into at least one record's worth. Each ends with the entry that brings it to the size. */
export function* inRecords(entries: readonly Entry[], maxBytes: number): Generator<readonly Entry[]> {
  let [start, bytes] = [0, 0];
  for (const [at, entry] of entries.entries()) {
    if (bytes >= maxBytes) {
      yield entries.slice(start, at);
      [start, bytes] = [at, 0];
    }
    bytes += ENTRY_HEADER_BYTES + entry.data.length;
  }
  yield entries.slice(start);
}

export function encodeRecord(batch: Batch, salt: bigint, offset: number): Buffer {
  let bytes = HEADER_BYTES;
  for (const entry of batch.entries) bytes += ENTRY_HEADER_BYTES + entry.data.length;
  assert(bytes <= RECORD_MAX_BYTES, "a write fits one record");
  const record = Buffer.allocUnsafe(bytes);
  let at = HEADER_BYTES;
  for (const entry of batch.entries) {
    writeUint64(record, entry.term, at);
    record.writeUInt8(entry.kind, at + 8);
    record.writeUInt32LE(entry.data.length, at + 9);
    record.set(entry.data, at + ENTRY_HEADER_BYTES);
    at += ENTRY_HEADER_BYTES + entry.data.length;
  }
  record.writeUInt32LE(tagOf(salt), AT.tag);
  record.writeUInt32LE(checksum(record.subarray(HEADER_BYTES)), AT.bodyCrc);
  record.writeUInt32LE(bytes - HEADER_BYTES, AT.bodyBytes);
  writeUint64(record, batch.previous.index, AT.index);
  writeUint64(record, batch.previous.term, AT.term);
  writeUint64(record, batch.commitIndex, AT.commitIndex);
  record.writeUInt32LE(headerChecksum(record, salt, offset), AT.headerCrc);
  return record;
}

function headerAt(segment: Buffer, salt: bigint, offset: number, start = offset): Buffer | undefined {
  const header = segment.subarray(start, start + HEADER_BYTES);
  const intact =
    header.length === HEADER_BYTES &&
    header.readUInt32LE(AT.tag) === tagOf(salt) &&
    header.readUInt32LE(AT.headerCrc) === headerChecksum(header, salt, offset);
  return intact ? header : undefined;
}

/** Takes bytes that were read from the offset. Returns nothing unless they start with an intact header. */
export function bodyPromisedBy(
  bytes: Buffer,
  salt: bigint,
  offset: number,
): { bytes: number; checksum: number } | undefined {
  const header = headerAt(bytes, salt, offset, 0);
  return header && { bytes: header.readUInt32LE(AT.bodyBytes), checksum: header.readUInt32LE(AT.bodyCrc) };
}

/**
 * Returns nothing unless a whole, intact record starts at the offset. Entries share the segment's memory.
 * One that is intact and makes no sense was not torn by a crash, so that throws BadContent.
 * Given only a part of the segment, `recordStart` says where in that the offset lies, and `end` counts in it too.
 */
export function decodeRecord(
  segment: Buffer,
  salt: bigint,
  offset: number,
  recordStart = offset,
): { batch: Batch; end: number } | undefined {
  const header = headerAt(segment, salt, offset, recordStart);
  if (header === undefined) return undefined;
  const end = recordStart + HEADER_BYTES + header.readUInt32LE(AT.bodyBytes);
  const body = segment.subarray(recordStart + HEADER_BYTES, end);
  if (end > segment.length || checksum(body) !== header.readUInt32LE(AT.bodyCrc)) return undefined;
  const previous = { index: readUint64(header, AT.index), term: readUint64(header, AT.term) };
  const entries: Entry[] = [];
  for (let at = 0; at < body.length; ) {
    const start = at + ENTRY_HEADER_BYTES;
    const index = previous.index + entries.length + 1;
    const dataEnd = start > body.length ? start : start + body.readUInt32LE(at + 9);
    if (dataEnd > body.length) throw new BadContent(`entry ${index} is longer than its record`);
    const data = body.subarray(start, dataEnd);
    const term = readUint64(body, at);
    if (term < (entries.at(-1) ?? previous).term)
      throw new BadContent(`entry ${index} has a lower term than the one before`);
    entries.push({ index, term, kind: body.readUInt8(at + 8), data });
    at = dataEnd;
  }
  const [last, commitIndex] = [entries.at(-1) ?? previous, readUint64(header, AT.commitIndex)];
  checkCounts(last.index, last.term, commitIndex);
  return { batch: { previous, entries, commitIndex }, end };
}

/** Whether a later record was begun, which happens only once the one at the offset is durable. */
export function hasRecordAfter(segment: Buffer, salt: bigint, offset: number): boolean {
  const tag = Buffer.alloc(4);
  tag.writeUInt32LE(tagOf(salt));
  for (let at = segment.indexOf(tag, offset + 1); at !== -1; at = segment.indexOf(tag, at + 1)) {
    if (headerAt(segment, salt, at) !== undefined) return true;
  }
  return false;
}
