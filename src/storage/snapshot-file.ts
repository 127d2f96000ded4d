// A snapshot file is a row of frames: a SnapshotPreamble, then one for each chunk. A frame is its
// payload's length (4 bytes), a CRC (4) and the payload. Each CRC carries on from the one before.
import { create, fromBinary, toBinary } from "@bufbuild/protobuf";
import { assert } from "../base/assert.js";
import type { Configuration } from "../protocol/generated/configuration_pb.js";
import {
  type SnapshotListing,
  SnapshotListingSchema,
  SnapshotPreambleSchema,
} from "../protocol/generated/storage_pb.js";
import type { Position } from "../raft/durable.js";
import { asBuffer, checksum } from "./bytes.js";
import type { Directory } from "./directory.js";
import type { DiskFile } from "./disk.js";
import { BadContent, checkCounts, Damage, decoding, placed } from "./errors.js";
import { snapshotName } from "./names.js";

export interface SnapshotHeader extends Position {
  readonly configuration: Configuration;
}

const FRAME_HEADER_BYTES = 8;
const CHUNK_MAX_BYTES = 2 ** 28;
/** The log's sync may have to wait for a snapshot's unsynced bytes, so they are kept this few. */
const UNSYNCED_MAX_BYTES = 4 * 2 ** 20;

function frameChecksum(header: Buffer, payload: Uint8Array, previous: number): number {
  return checksum(payload, checksum(header.subarray(0, 4), previous));
}

/** Writes the frames of one snapshot. One call at a time. */
export class SnapshotFile {
  readonly #file: DiskFile;
  readonly #index: number;
  #bytes = 0;
  #syncedBytes = 0;
  #checksum = 0;

  static async start(file: DiskFile, { index, term, configuration }: SnapshotHeader): Promise<SnapshotFile> {
    const snapshot = new SnapshotFile(file, index);
    const preamble = { index: BigInt(index), term: BigInt(term), configuration };
    await snapshot.append(toBinary(SnapshotPreambleSchema, create(SnapshotPreambleSchema, preamble)));
    return snapshot;
  }

  private constructor(file: DiskFile, index: number) {
    this.#file = file;
    this.#index = index;
  }

  async append(payload: Uint8Array): Promise<void> {
    assert(payload.length <= CHUNK_MAX_BYTES, "a snapshot chunk fits one frame");
    const frame = Buffer.allocUnsafe(FRAME_HEADER_BYTES + payload.length);
    frame.writeUInt32LE(payload.length, 0);
    this.#checksum = frameChecksum(frame, payload, this.#checksum);
    frame.writeUInt32LE(this.#checksum, 4);
    frame.set(payload, FRAME_HEADER_BYTES);
    await this.#file.write(this.#bytes, frame);
    this.#bytes += frame.length;
    if (this.#bytes - this.#syncedBytes < UNSYNCED_MAX_BYTES) return;
    await this.#file.sync();
    this.#syncedBytes = this.#bytes;
  }

  async finish(): Promise<SnapshotListing> {
    await this.#file.sync();
    const listing = { index: BigInt(this.#index), bytes: BigInt(this.#bytes), checksum: this.#checksum };
    return create(SnapshotListingSchema, listing);
  }
}

/** Hands over each chunk once it has passed its check. */
export function readSnapshot(
  directory: Directory,
  listing: SnapshotListing,
  onChunk?: (chunk: Uint8Array) => void,
  onEnd?: () => void,
): Promise<SnapshotHeader> {
  const name = snapshotName(listing);
  let offset = 0;
  const refusal = (fault: string): Error => new Damage(directory.path, name, fault, offset);
  const read = async (file: DiskFile): Promise<SnapshotHeader> => {
    const size = await file.size();
    if (size !== Number(listing.bytes)) throw refusal(`has ${size} bytes instead of ${listing.bytes}`);
    let header: SnapshotHeader | undefined;
    let chain = 0;
    while (offset < size) {
      const frame = await readFrame(file, offset, size, chain);
      if (frame === undefined) throw refusal(`has a bad frame at byte ${offset}`);
      if (header === undefined) header = decodePreamble(frame.payload);
      else onChunk?.(frame.payload);
      chain = frame.checksum;
      offset += FRAME_HEADER_BYTES + frame.payload.length;
    }
    if (chain !== listing.checksum || header?.index !== Number(listing.index))
      throw refusal("is not the snapshot that the manifest lists");
    onEnd?.();
    return header;
  };
  return directory.reading(name, read).catch((error: unknown) => {
    throw placed(error, directory.path, name, offset);
  });
}

async function readFrame(
  file: DiskFile,
  offset: number,
  size: number,
  previous: number,
): Promise<{ payload: Uint8Array; checksum: number } | undefined> {
  const start = offset + FRAME_HEADER_BYTES;
  if (start > size) return undefined;
  const header = asBuffer(await file.read(offset, FRAME_HEADER_BYTES));
  // The file can shrink while it is read.
  if (header.length < FRAME_HEADER_BYTES) return undefined;
  const length = header.readUInt32LE(0);
  if (length > Math.min(CHUNK_MAX_BYTES, size - start)) return undefined;
  const payload = await file.read(start, length);
  const checksum = frameChecksum(header, payload, previous);
  return checksum === header.readUInt32LE(4) ? { payload, checksum } : undefined;
}

function decodePreamble(payload: Uint8Array): SnapshotHeader {
  const { index, term, configuration } = decoding(() => fromBinary(SnapshotPreambleSchema, payload));
  if (configuration === undefined) throw new BadContent("its preamble has no configuration");
  checkCounts(index, term);
  return { index: Number(index), term: Number(term), configuration };
}
