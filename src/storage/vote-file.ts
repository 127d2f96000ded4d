// A vote file has two slots, written in turn, so that a torn write spares the vote before it. Each
// slot holds two copies in blocks of their own, so that one bad block does not pass for a torn write.
// A copy is: CRC of the rest (4 bytes), sequence (8), term (8), voted for (8).
// There are two such files, because no other member can give a vote back.
import type { Vote } from "../raft/durable.js";
import { checksum, readUint64, writeUint64 } from "./bytes.js";
import type { Directory } from "./directory.js";
import type { DiskFile } from "./disk.js";
import { Damage, orDamage } from "./errors.js";
import { VOTE_NAMES } from "./names.js";

const COPY_BYTES = 28;
const BLOCK_BYTES = 4096;
const SLOT_BYTES = 2 * BLOCK_BYTES;

const REJOIN =
  "Its twin is damaged too, so this member may have forgotten a vote. Nothing was changed. Check the disk. " +
  "Then run `tenure member remove`, and start it on an empty directory with --join CLIENT_URL. If it has no " +
  "peers, use `tenure snapshot restore` (see docs/storage.md)";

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
async function readOne(directory: Directory, name: string, sealedSequence: number): Promise<StoredVote> {
  const bytes = await directory.readWhole(name);
  if (bytes.length !== 2 * SLOT_BYTES) {
    throw new Damage(directory.path, name, `has ${bytes.length} bytes instead of ${2 * SLOT_BYTES}`);
  }
  let newest: StoredVote | undefined;
  for (let offset = 0; offset < bytes.length; offset += BLOCK_BYTES) {
    const copy = bytes.subarray(offset, offset + COPY_BYTES);
    const sequence = readUint64(copy, 4);
    if (checksum(copy.subarray(4)) !== copy.readUInt32LE(0)) continue;
    if (sequence < (newest?.sequence ?? sealedSequence)) continue;
    newest = { sequence, vote: { term: readUint64(copy, 12), votedFor: copy.readBigUInt64LE(20) } };
  }
  if (newest === undefined) throw new Damage(directory.path, name, "has no intact copy of the latest vote");
  if (!Number.isSafeInteger(newest.sequence) || !Number.isSafeInteger(newest.vote.term))
    throw new Damage(directory.path, name, "holds an impossible count");
  return newest;
}

/** Either file will do: a vote is cast only once both have it. The other's damage is added to `mended`. */
export async function readVote(
  directory: Directory,
  sealedSequence: number,
  mended: Damage[],
): Promise<StoredVote> {
  let newest: StoredVote | undefined;
  let damage: Damage | undefined;
  for (const name of VOTE_NAMES) {
    const found = await orDamage(readOne(directory, name, sealedSequence));
    if (!(found instanceof Damage)) newest = newest && newest.sequence > found.sequence ? newest : found;
    else damage ??= found;
  }
  if (newest === undefined) throw damage?.advising(REJOIN);
  if (damage) mended.push(damage);
  return newest;
}

/** One call at a time. */
export class VoteFile {
  readonly #directory: Directory;
  /** What each file should hold. */
  readonly image: Buffer;
  #files: DiskFile[] = [];
  #sequence: number;

  /**
   * Writes the files anew, which mends bad copies and stores a vote that was only in the page cache.
   * The caller must sync the directory.
   */
  static async start(directory: Directory, stored: StoredVote): Promise<VoteFile> {
    const votes = new VoteFile(directory, stored);
    await votes.rewrite();
    return votes;
  }

  private constructor(directory: Directory, stored: StoredVote) {
    const slot = encodeSlot(stored);
    this.#directory = directory;
    this.image = Buffer.concat([slot, slot]);
    this.#sequence = stored.sequence;
  }

  /** That of the last durable vote. */
  get sequence(): number {
    return this.#sequence;
  }

  async write(vote: Vote): Promise<void> {
    const sequence = this.#sequence + 1;
    const [offset, slot] = [(sequence % 2) * SLOT_BYTES, encodeSlot({ sequence, vote })];
    const writes = this.#files.map((file) => file.write(offset, slot).then(() => file.sync()));
    // Even after a failure, nothing may be left in flight.
    await Promise.allSettled(writes);
    await Promise.all(writes);
    this.image.set(slot, offset);
    this.#sequence = sequence;
  }

  /** The caller must sync the directory. After a failure no vote may be written. */
  async rewrite(): Promise<void> {
    for (const file of this.#files.splice(0)) await file.close();
    for (const name of VOTE_NAMES) {
      await this.#directory.replace(name, this.image);
      this.#files.push(await this.#directory.open(name));
    }
  }
}
