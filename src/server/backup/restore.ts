// A restore, from a path of this machine to another.
import { readdir, realpath, rm, rmdir } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { systemClock } from "../../base/clock.js";
import { codeOf } from "../../base/errors.js";
import { systemRandom } from "../../base/random.js";
import { BackupError } from "../../wire/backup.js";
import type { BackupSummary } from "../../wire/generated/backup_pb.js";
import { openFileDisk } from "../file-disk.js";
import type { Backup, Progress } from "./file.js";
import { explaining, withBackupFile } from "./paths.js";
import { type Plan, planRestoration, seed } from "./seed.js";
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
  const found = await explaining(`use ${dataDir} as the data directory`, () => namesIn(dataDir));
  checkEmpty(dataDir, found ?? []);
  const write = (backup: Backup): Promise<Restored> => writeDirectory(backup, options, found === undefined);
  if (!(await isDirectory(source))) return withBackupFile(source, progress.checking, write);
  await checkOutside(source, dataDir);
  const survivor = await readStoppedDirectory(source, progress.checking);
  return { ...(await write(survivor)), doubts: survivor.doubts };
}

async function writeDirectory(backup: Backup, options: RestoreOptions, isNew: boolean): Promise<Restored> {
  const { dataDir, progress } = options;
  const restoration = planRestoration(backup.summary, { ...options, clock: systemClock });
  const disk = await openFileDisk(dataDir);
  try {
    checkEmpty(dataDir, await disk.list());
    await seed(
      backup,
      restoration,
      { disk, clock: systemClock, random: systemRandom },
      progress.writing,
    ).catch(async (error) => {
      // It was empty and is locked, so all of this is ours.
      for (const name of await disk.list()) if (name !== HARMLESS_NAME) await rm(join(dataDir, name));
      await disk.close();
      if (isNew) await rmdir(dataDir);
      throw error;
    });
  } finally {
    await disk.close();
  }
  return { summary: backup.summary, revision: restoration.revision };
}

function namesIn(path: string): Promise<string[] | undefined> {
  return readdir(path).catch((error) => (codeOf(error) === "ENOENT" ? undefined : Promise.reject(error)));
}

function checkEmpty(path: string, names: readonly string[]): void {
  if (names.every((name) => name === HARMLESS_NAME)) return;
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
