// Backups as files of this machine.
import { randomBytes } from "node:crypto";
import { ftruncateSync, writeSync } from "node:fs";
import { constants, open, rename, rm, stat } from "node:fs/promises";
import { dirname } from "node:path";
import { codeOf, kindOf, messageOf } from "../../base/errors.js";
import { BackupError, type BackupSink } from "../../protocol/backup.js";
import { diskFile } from "../disk/file-disk.js";
import { type CheckedFile, checkBackup, type Progress } from "./file.js";

const FILE_MODE = 0o600;

/** Checks the file, and keeps it open while it is used. */
export function withBackupFile<T>(
  path: string,
  progress: Progress,
  use: (backup: CheckedFile) => Promise<T>,
): Promise<T> {
  return explaining(`read ${path}`, async () => {
    // Opening a pipe would otherwise wait for its writer.
    const handle = await open(path, constants.O_RDONLY | constants.O_NONBLOCK);
    try {
      if (!(await handle.stat()).isFile()) throw new BackupError(`${path} is not a regular file`);
      return await use(await checkBackup(diskFile(handle), path, progress));
    } finally {
      await handle.close();
    }
  });
}

/** `path` changes only once the whole backup is on disk and has been read back. */
export function writeBackupFile(
  path: string,
  fill: (sink: BackupSink) => Promise<void>,
  progress: Readonly<Record<"writing" | "checking", Progress>>,
): Promise<Omit<CheckedFile, "chunks">> {
  return explaining(`write ${path}`, async () => {
    if ((await stat(path).catch(() => {}))?.isFile() === false)
      throw new BackupError(`${path} exists and is not a regular file. Name the file to write`);
    const temporary = `${path}.${randomBytes(4).toString("hex")}.part`;
    const handle = await open(temporary, "wx+", FILE_MODE);
    try {
      await fill(sinkOf(handle.fd, progress.writing));
      await handle.sync();
      const checked = await checkBackup(diskFile(handle), "what was received", progress.checking);
      await rename(temporary, path);
      const directory = await open(dirname(path), "r");
      await directory.sync().finally(() => directory.close());
      return checked;
    } finally {
      await handle.close();
      await rm(temporary, { force: true });
    }
  });
}

/** It blocks, so a slow disk holds the sender back and nothing queues here. */
function sinkOf(descriptor: number, progress: Progress): BackupSink {
  let offset = 0;
  return {
    write(bytes) {
      for (let done = 0; done < bytes.length; ) {
        done += writeSync(descriptor, bytes, done, bytes.length - done, offset + done);
      }
      offset += bytes.length;
      progress(offset);
    },
    restart() {
      ftruncateSync(descriptor);
      offset = 0;
    },
  };
}

/** Gives a failed system call its context. `action` goes on from "could not". */
export async function explaining<T>(action: string, work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (cause) {
    if (kindOf(cause) !== undefined || !/^E[A-Z]+$/.test(codeOf(cause) ?? "")) throw cause;
    throw new BackupError(`could not ${action}: ${messageOf(cause)}`, { cause });
  }
}
