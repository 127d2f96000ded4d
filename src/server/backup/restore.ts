// A restore, from a path of this machine to another.
import { readdir, realpath } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { systemClock } from "../../base/clock.js";
import { codeOf } from "../../base/errors.js";
import { systemRandom } from "../../base/random.js";
import { BackupError } from "../../protocol/backup.js";
import type { BackupSummary } from "../../protocol/generated/backup_pb.js";
import { RESTORING_NAME } from "../../storage/names.js";
import { openFileDisk } from "../disk/file-disk.js";
import type { Backup, Progress } from "./file.js";
import { explaining, withBackupFile } from "./paths.js";
import { type Plan, planRestoration, reserve, seed } from "./seed.js";
import { isDirectory, readStoppedDirectory } from "./stopped-directory.js";

export interface RestoreOptions extends Omit<Plan, "clock"> {
  /** A backup file, or a stopped member's data directory. */
  readonly source: string;
  /** An absolute path. */
  readonly dataDir: string;
  readonly progress: Readonly<Record<"checking" | "writing", Progress>>;
}

export interface Restored {
  readonly summary: BackupSummary;
  /** The cluster begins here or later. */
  readonly revision: bigint;
  /** Present if the source was a directory. */
  readonly doubts?: readonly string[];
}

/** What a freshly formatted volume holds. */
const HARMLESS_NAME = "lost+found";

export async function restore(options: RestoreOptions): Promise<Restored> {
  const { source, dataDir, progress } = options;
  const using = `use ${dataDir} as the data directory`;
  checkEmpty(dataDir, (await explaining(using, () => namesIn(dataDir))) ?? []);
  // A source that cannot be read is reported below, once the mark is in place.
  const fromDirectory = await isDirectory(source).catch(() => false);
  if (fromDirectory) await checkOutside(source, dataDir);
  const disk = await openFileDisk(dataDir);
  const write = async (backup: Backup): Promise<Restored> => {
    const restoration = planRestoration(backup.summary, { ...options, clock: systemClock });
    await seed(backup, restoration, { disk, clock: systemClock, random: systemRandom }, progress.writing);
    return { summary: backup.summary, revision: restoration.revision };
  };
  try {
    checkEmpty(dataDir, await disk.list());
    await explaining(using, () => reserve(disk));
    try {
      if (!fromDirectory) return await withBackupFile(source, progress.checking, write);
      const survivor = await readStoppedDirectory(source, progress.checking);
      return { ...(await write(survivor)), doubts: survivor.doubts };
    } catch (error) {
      // Frees the space and keeps the mark.
      await explaining(using, () => reserve(disk));
      throw error;
    }
  } finally {
    await disk.close();
  }
}

function namesIn(path: string): Promise<string[] | undefined> {
  return readdir(path).catch((error) => (codeOf(error) === "ENOENT" ? undefined : Promise.reject(error)));
}

function checkEmpty(path: string, names: readonly string[]): void {
  if (names.includes(RESTORING_NAME) || names.every((name) => name === HARMLESS_NAME)) return;
  throw new BackupError(
    `${path} is not empty, and a restore never overwrites data. Move it aside, or choose another --data-dir`,
  );
}

async function checkOutside(source: string, dataDir: string): Promise<void> {
  const resolved = (path: string): Promise<string> =>
    realpath(path).catch(async () => join(await resolved(dirname(path)), basename(path)));
  if (!`${await resolved(dataDir)}/`.startsWith(`${await realpath(source)}/`)) return;
  throw new BackupError(`--data-dir is inside ${source}, which must stay as it is. Choose another`);
}
