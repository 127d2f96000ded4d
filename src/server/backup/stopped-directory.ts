// A survivor as a directory of this machine. Taking its lock would change it, so the lock is only looked at.
import { open, readdir, stat } from "node:fs/promises";
import { join } from "node:path";
import { BackupError } from "../../protocol/backup.js";
import { MalformedSnapshotError } from "../../state/loader.js";
import type { Disk } from "../../storage/disk.js";
import { isLocked } from "../disk/directory-lock.js";
import { diskFile } from "../disk/file-disk.js";
import type { Progress } from "./file.js";
import { explaining } from "./paths.js";
import { readSurvivor, type Survivor } from "./survivor.js";

export function isDirectory(path: string): Promise<boolean> {
  return explaining(`read ${path}`, async () => (await stat(path)).isDirectory());
}

export function readStoppedDirectory(path: string, progress: Progress): Promise<Survivor> {
  return explaining(`read ${path}`, async () => {
    await checkStopped(path);
    // A member that started meanwhile explains any other failure too.
    try {
      return await readSurvivor(readOnlyDisk(path), progress).finally(() => checkStopped(path));
    } catch (error) {
      throw error instanceof MalformedSnapshotError ? new BackupError(`${path}: ${error.message}`) : error;
    }
  });
}

async function checkStopped(path: string): Promise<void> {
  if (!(await isLocked(path))) return;
  throw new BackupError(
    `a member is running on ${path}. If its cluster serves, take a backup with \`tenure snapshot save\`. If it ` +
      "has lost its quorum for good, stop every member first",
  );
}

function readOnlyDisk(path: string): Disk {
  const refuse = (): Promise<never> => Promise.reject(new Error(`${path} is only to be read`));
  return {
    path,
    list: () => readdir(path),
    open: async (name) => diskFile(await open(join(path, name), "r")),
    ...{ create: refuse, rename: refuse, remove: refuse, syncDirectory: refuse },
  };
}
