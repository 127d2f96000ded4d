import { access, constants, type FileHandle, mkdir, open, readdir, rename, unlink } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { codeOf } from "../../base/errors.js";
import type { Disk, DiskFile } from "../../storage/disk.js";
import { diskFailure, StorageError } from "../../storage/errors.js";
import { isLockName, lockDirectory } from "./directory-lock.js";
import { HAS_JOURNALS, JOURNAL_FLAGS, journalFile } from "./journal-file.js";

export interface FileDisk extends Disk {
  /** Gives up the lock. Close the Storage first. */
  close(): Promise<void>;
}

const DIRECTORY_MODE = 0o700;
const FILE_MODE = 0o600;
/** A parent that answers so is not one that this user has just changed. */
const UNSYNCABLE_PARENT = ["EACCES", "EPERM", "EROFS", "EINVAL"];

/** Creates the directory if need be, and locks it. Rejects with a StorageError. */
export async function openFileDisk(given: string): Promise<FileDisk> {
  const path = resolve(given);
  let directory: FileHandle | undefined;
  try {
    await createDurably(path);
    await access(path, constants.R_OK | constants.W_OK | constants.X_OK);
    // Held open, so that running out of descriptors cannot fail a sync, which would be final.
    directory = await open(path, "r");
    return fileDisk(path, directory, await lockDirectory(path));
  } catch (error) {
    await directory?.close();
    throw explain(path, error);
  }
}

function explain(path: string, error: unknown): StorageError {
  if (error instanceof StorageError) return error;
  if (codeOf(error) !== "EEXIST" && codeOf(error) !== "ENOTDIR") {
    return diskFailure(`use ${path} as the data directory`, error);
  }
  return new StorageError(
    "foreign",
    `${path} cannot be the data directory, because it or a parent is a file. Choose another --data-dir`,
    { cause: error },
  );
}

async function createDurably(path: string): Promise<void> {
  // The nearest parent is synced in any case: an earlier start may have been killed before it did.
  const firstCreated = (await mkdir(path, { recursive: true, mode: DIRECTORY_MODE })) ?? path;
  for (
    let child = path;
    child.length >= firstCreated.length && child !== dirname(child);
    child = dirname(child)
  ) {
    let parent: FileHandle | undefined;
    try {
      parent = await open(dirname(child), "r");
      await parent.sync();
    } catch (error) {
      if (!UNSYNCABLE_PARENT.includes(codeOf(error) ?? "")) throw error;
    } finally {
      await parent?.close();
    }
  }
}

function fileDisk(path: string, directory: FileHandle, unlock: () => Promise<void>): FileDisk {
  let closing: Promise<void> | undefined;
  return {
    path,
    list: async () => (await readdir(path)).filter((name) => !isLockName(name)),
    async create(name, use) {
      if (use === "journal" && HAS_JOURNALS) {
        const handle = await open(join(path, name), JOURNAL_FLAGS, FILE_MODE);
        return journalFile(handle, diskFile(handle));
      }
      return diskFile(await open(join(path, name), "wx+", FILE_MODE));
    },
    open: async (name) => diskFile(await open(join(path, name), "r+")),
    rename: (from, to) => rename(join(path, from), join(path, to)),
    remove: (name) => unlink(join(path, name)),
    syncDirectory: () => directory.sync(),
    close() {
      closing ??= directory.close().finally(unlock);
      return closing;
    },
  };
}

export function diskFile(handle: FileHandle): DiskFile {
  return {
    size: async () => (await handle.stat()).size,
    async read(offset, length) {
      const bytes = new Uint8Array(length);
      for (let done = 0; done < length; ) {
        const { bytesRead } = await handle.read(bytes, done, length - done, offset + done);
        if (bytesRead === 0) return bytes.subarray(0, done);
        done += bytesRead;
      }
      return bytes;
    },
    async write(offset, bytes) {
      // A disk that is filling up takes a part, and gives its reason at the next call.
      for (let done = 0; done < bytes.length; ) {
        done += (await handle.write(bytes, done, bytes.length - done, offset + done)).bytesWritten;
      }
    },
    // On macOS Node asks for F_FULLFSYNC, which also flushes the drive's cache.
    sync: () => handle.datasync(),
    close: () => handle.close(),
  };
}
