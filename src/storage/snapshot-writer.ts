import { present } from "../base/assert.js";
import { mark } from "../base/coverage.js";
import { SerialQueue } from "../base/serial-queue.js";
import type { SnapshotListing } from "../protocol/generated/storage_pb.js";
import type { Directory } from "./directory.js";
import type { DiskFile } from "./disk.js";
import { StorageError } from "./errors.js";
import { SnapshotFile, type SnapshotHeader } from "./snapshot-file.js";
import type { MemoryLog } from "./tail.js";

/** Calls take effect in order. After a failure the file is gone, and `write` and `commit` reject. */
export interface SnapshotWriter {
  /** The chunk must not change until this settles. Recovery hands back the same chunks. */
  write(chunk: Uint8Array): Promise<void>;
  /** Resolves once this snapshot, or one with at least its index, is durable. */
  commit(): Promise<void>;
  /**
   * Commits it whatever the installed snapshot's index, and writes the log after it anew, in one atomic step.
   * Its index must have been applied. Resolves to false, with nothing changed, if `log` no longer reaches
   * back to it, or a leader's later snapshot is about to be taken in.
   *
   * To replace the state too, do so in `swap`, which is called the moment that this is durable. Every other
   * snapshot begun before then fails as "outdated", so the old state cannot come back.
   */
  replace(log: MemoryLog, swap?: () => void): Promise<boolean>;
  /** Harmless at any time, and never rejects. */
  abort(): Promise<void>;
}

export interface SnapshotOwner {
  /** Takes over the finished, synced file. */
  install(temporary: string, listing: SnapshotListing): Promise<void>;
  replace(temporary: string, listing: SnapshotListing, log: MemoryLog, swap?: () => void): Promise<boolean>;
  ended(): void;
}

/** A snapshot on its way to disk, under a temporary name. */
export class PendingSnapshot implements SnapshotWriter {
  readonly #directory: Directory;
  readonly #owner: SnapshotOwner;
  readonly #name: string;
  readonly #steps = new SerialQueue();
  #file: DiskFile | undefined;
  #frames: SnapshotFile | undefined;
  /** Once it has ended, what later calls reject with. */
  #refusal: unknown;

  constructor(directory: Directory, owner: SnapshotOwner) {
    this.#directory = directory;
    this.#owner = owner;
    this.#name = directory.temporaryName();
  }

  begin(header: SnapshotHeader): Promise<void> {
    return this.#step(async () => {
      this.#file = await this.#directory.create(this.#name);
      this.#frames = await SnapshotFile.start(this.#file, header);
    });
  }

  write(chunk: Uint8Array): Promise<void> {
    return this.#step(() => present(this.#frames, "the snapshot has begun").append(chunk));
  }

  commit(): Promise<void> {
    return this.#step(async () => {
      const listing = await present(this.#frames, "the snapshot has begun").finish();
      await this.#owner.install(this.#name, listing);
      await this.#end(this.#closed("committed"));
    });
  }

  replace(log: MemoryLog, swap?: () => void): Promise<boolean> {
    return this.#step(async () => {
      const listing = await present(this.#frames, "the snapshot has begun").finish();
      const replaced = await this.#owner.replace(this.#name, listing, log, swap);
      await this.#end(this.#closed("committed"));
      return replaced;
    });
  }

  abort(): Promise<void> {
    return this.#steps.run(() => this.#end(this.#closed("aborted")));
  }

  #step<T>(task: () => Promise<T>): Promise<T> {
    return this.#steps.run(async () => {
      if (this.#refusal !== undefined) throw this.#refusal;
      try {
        return await task();
      } catch (error) {
        mark("storage: a snapshot failed");
        await this.#end(error);
        throw error;
      }
    });
  }

  async #end(refusal: unknown): Promise<void> {
    if (this.#refusal !== undefined) return;
    this.#refusal = refusal;
    await this.#file?.close();
    // An installed snapshot has given up this name.
    await this.#directory.discard(this.#name);
    this.#owner.ended();
  }

  #closed(how: string): StorageError {
    return new StorageError(
      "closed",
      `the snapshot ${this.#directory.path}/${this.#name} was already ${how}`,
    );
  }
}
