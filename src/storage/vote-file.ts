// The vote file has two slots, written in turn, so that a torn write spares the vote before it. Each
// slot holds two copies in blocks of their own, so that one bad block does not pass for a torn write.
// A copy is: CRC of the rest (4 bytes), sequence (8), term (8), voted for (8).
import type { Vote } from "../raft/durable.js";
import { checksum, readUint64, writeUint64 } from "./bytes.js";
import type { Directory } from "./directory.js";
import type { DiskFile } from "./disk.js";
import { damaged } from "./errors.js";
import { VOTE_NAME } from "./names.js";

const COPY_BYTES = 28;
const BLOCK_BYTES = 4096;
const SLOT_BYTES = 2 * BLOCK_BYTES;

export interface StoredVote {
  /** Counts the votes written in this directory. */
  readonly sequence: number;
  readonly vote: Vote;
}

export const NO_VOTE: StoredVote = { sequence: 0, vote: { term: 0, votedFor: 0n } };

function encodeSlot({ sequence, vote }: StoredVote): Buffer {
  const slot = Buffer.alloc(SLOT_BYTES);
  writeUint64(slot, sequence, 4);
  writeUint64(slot, vote.term, 12);
  slot.writeBigUInt64LE(vote.votedFor, 20);
  slot.writeUInt32LE(checksum(slot.subarray(4, COPY_BYTES)), 0);
  return slot.copyWithin(BLOCK_BYTES, 0, COPY_BYTES);
}

/** Returns the newest intact copy, which must be no older than the manifest says. */
export async function readVote(directory: Directory, sealedSequence: number): Promise<StoredVote> {
  const bytes = await directory.readWhole(VOTE_NAME);
  if (bytes.length !== 2 * SLOT_BYTES) {
    throw damaged(directory.path, VOTE_NAME, `has ${bytes.length} bytes instead of ${2 * SLOT_BYTES}`);
  }
  let newest: StoredVote | undefined;
  for (let offset = 0; offset < bytes.length; offset += BLOCK_BYTES) {
    const copy = bytes.subarray(offset, offset + COPY_BYTES);
    const sequence = readUint64(copy, 4);
    if (checksum(copy.subarray(4)) !== copy.readUInt32LE(0)) continue;
    if (sequence < (newest?.sequence ?? sealedSequence)) continue;
    newest = { sequence, vote: { term: readUint64(copy, 12), votedFor: copy.readBigUInt64LE(20) } };
  }
  if (newest === undefined) throw damaged(directory.path, VOTE_NAME, "has no intact copy of the latest vote");
  return newest;
}

export class VoteFile {
  readonly #file: DiskFile;
  #sequence: number;

  /**
   * Writes the file anew, which mends bad copies and stores a vote that was only in the page cache.
   * The caller must sync the directory.
   */
  static async start(directory: Directory, stored: StoredVote): Promise<VoteFile> {
    const slot = encodeSlot(stored);
    await directory.replace(VOTE_NAME, Buffer.concat([slot, slot]));
    return new VoteFile(await directory.open(VOTE_NAME), stored.sequence);
  }

  private constructor(file: DiskFile, sequence: number) {
    this.#file = file;
    this.#sequence = sequence;
  }

  /** That of the last durable vote. */
  get sequence(): number {
    return this.#sequence;
  }

  async write(vote: Vote): Promise<void> {
    const sequence = this.#sequence + 1;
    await this.#file.write((sequence % 2) * SLOT_BYTES, encodeSlot({ sequence, vote }));
    await this.#file.sync();
    this.#sequence = sequence;
  }
}
