// Reads a backup file, one frame at a time.
import { createHash } from "node:crypto";
import { fromBinary } from "@bufbuild/protobuf";
import {
  BACKUP_FORMAT,
  BackupError,
  BLOCK_BYTES,
  CHECKSUM_BYTES,
  FIRST_LINE,
  FRAME_MAX_BYTES,
  isEtcdSnapshot,
  SIZE_BYTES,
} from "../../protocol/backup.js";
import { type BackupSummary, BackupSummarySchema } from "../../protocol/generated/backup_pb.js";
import type { DiskFile } from "../../storage/disk.js";

/** A state to restore, which has been checked. */
export interface Backup {
  readonly summary: BackupSummary;
  chunks(): AsyncIterable<Uint8Array> | Iterable<Uint8Array>;
}

export interface CheckedFile extends Backup {
  readonly bytes: number;
  /** The SHA-256 at its end, in hex. */
  readonly checksum: string;
}

/** Told how many bytes are done, and of how many if that is known. It may throw, to give up. */
export type Progress = (doneBytes: number, totalBytes?: number) => void;

type Source = Pick<DiskFile, "size" | "read">;
type Ending = Omit<CheckedFile, "chunks">;

const OPENING_BYTES = 64;

/** Reads the whole file. Its `chunks` reads it again, and throws at the end if it has changed. */
export async function checkBackup(file: Source, name: string, progress?: Progress): Promise<CheckedFile> {
  checkOpening(Buffer.from(await file.read(0, OPENING_BYTES)), name);
  const pass = read(file, name, progress);
  let step = await pass.next();
  while (!step.done) step = await pass.next();
  const ending = step.value;
  return {
    ...ending,
    async *chunks() {
      const { checksum } = yield* read(file, name);
      if (checksum !== ending.checksum) throw new BackupError(`${name} changed while it was read. Try again`);
    },
  };
}

function checkOpening(opening: Buffer, name: string): void {
  if (opening.subarray(0, FIRST_LINE.length).equals(FIRST_LINE)) return;
  if (isEtcdSnapshot(opening)) {
    throw new BackupError(
      `${name} is a snapshot of etcd, which Tenure cannot read. Restore it with etcd's own tool, start etcd ` +
        "on that, and run `tenure snapshot import FILE --from URL`",
    );
  }
  const format = /^tenure backup format ([1-9]\d*)\n/.exec(opening.toString("latin1"))?.[1];
  if (format !== undefined) {
    throw new BackupError(
      `${name} has backup format ${format}, and this release reads only format ${BACKUP_FORMAT}. Use the ` +
        "newer release that wrote it",
    );
  }
  const fault =
    opening.length === 0 ? "it is empty" : `it does not begin with "${FIRST_LINE.toString().trim()}"`;
  throw new BackupError(`${name} is not a Tenure backup: ${fault}. Take one with \`tenure snapshot save\``);
}

async function* read(file: Source, name: string, progress?: Progress): AsyncGenerator<Uint8Array, Ending> {
  const bytes = await file.size();
  const hash = createHash("sha256");
  let offset = 0;
  const refusal = (fault: string): Error =>
    new BackupError(`${name} is cut short or altered: ${fault}. Use another copy, or take a new backup`);
  const take = async (length: number): Promise<Uint8Array> => {
    const fits = length <= Math.min(FRAME_MAX_BYTES, bytes - offset);
    const taken = fits ? await file.read(offset, length) : undefined;
    if (taken?.length !== length)
      throw refusal(`it has ${bytes} bytes, and ${length} are due at byte ${offset}`);
    offset += length;
    hash.update(taken);
    return taken;
  };
  const frame = async (): Promise<Uint8Array> => take(Buffer.from(await take(SIZE_BYTES)).readUInt32LE());

  await take(FIRST_LINE.length);
  for (let chunk = await frame(); chunk.length > 0; chunk = await frame()) {
    progress?.(offset, bytes);
    yield chunk;
  }
  const encoded = await frame();
  await take((BLOCK_BYTES - (offset % BLOCK_BYTES)) % BLOCK_BYTES);
  const checksum = hash.copy().digest();
  if (!checksum.equals(await take(CHECKSUM_BYTES))) throw refusal("it fails its checksum");
  if (offset < bytes) throw refusal(`${bytes - offset} bytes follow its checksum`);
  const summary = decode(encoded);
  if (summary === undefined) throw refusal("its summary is not valid");
  return { summary, bytes, checksum: checksum.toString("hex") };
}

function decode(bytes: Uint8Array): BackupSummary | undefined {
  try {
    const summary = fromBinary(BackupSummarySchema, bytes);
    const counts = [summary.index, summary.term, summary.revision];
    return counts.every((count) => count > 0n && count <= Number.MAX_SAFE_INTEGER) ? summary : undefined;
  } catch {
    return undefined;
  }
}
