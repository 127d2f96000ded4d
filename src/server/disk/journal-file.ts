// The log's file on Linux. A commit waits for it, so it saves what it can of each write.
import { constants } from "node:fs";
import type { FileHandle } from "node:fs/promises";
import type { DiskFile } from "../../storage/disk.js";

/** On macOS O_DSYNC leaves the bytes in the drive's cache. */
export const HAS_JOURNALS = process.platform === "linux";
/** Each write returns as if after fdatasync, which saves a trip through the thread pool. */
export const JOURNAL_FLAGS = constants.O_RDWR | constants.O_CREAT | constants.O_EXCL | constants.O_DSYNC;

/** Zeros written ahead. A write within them changes no size or extent, so the file system commits nothing of its own. */
export const ROOM_BYTES = 128 * 1024;
/** Larger writes would use up the room before it paid for being written twice. */
const SMALL_WRITE_BYTES = ROOM_BYTES / 16;

export function journalFile(handle: FileHandle, plain: DiskFile): DiskFile {
  let writtenBytes = 0;
  let fileBytes = 0;
  /** A failed write may have been a failed sync, which no later one makes good. */
  let failure: { readonly cause: unknown } | undefined;
  return {
    ...plain,
    async write(offset, bytes) {
      const end = offset + bytes.length;
      const makesRoom = end > fileBytes && bytes.length <= SMALL_WRITE_BYTES;
      const all = makesRoom ? Buffer.concat([bytes], bytes.length + ROOM_BYTES) : bytes;
      try {
        // A disk that is filling up takes a part, and it does not matter how much of the room.
        let done = 0;
        while (done < bytes.length)
          done += (await handle.write(all, done, all.length - done, offset + done)).bytesWritten;
        fileBytes = Math.max(fileBytes, offset + done);
        writtenBytes = Math.max(writtenBytes, end);
      } catch (cause) {
        failure ??= { cause };
        throw cause;
      }
    },
    sync: () => (failure ? Promise.reject(failure.cause) : Promise.resolve()),
    async close() {
      try {
        if (fileBytes > writtenBytes && failure === undefined) await handle.truncate(writtenBytes);
      } finally {
        await handle.close();
      }
    },
  };
}
