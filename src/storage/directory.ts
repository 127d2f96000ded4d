import { mark } from "../base/coverage.js";
import { codeOf, messageOf } from "../base/errors.js";
import type { Logger } from "../base/logger.js";
import { type Random, randomId } from "../base/random.js";
import { asBuffer } from "./bytes.js";
import type { Disk, DiskFile } from "./disk.js";
import { Damage, diskFailure, StorageError } from "./errors.js";
import { temporaryName } from "./names.js";

/**
 * A Disk whose failures are StorageErrors, and which stops for good at the first failed sync: the kernel
 * may have dropped the pages, so a later sync that succeeds proves nothing.
 */
export class Directory {
  readonly path: string;
  readonly #disk: Disk;
  readonly #random: Random;
  readonly #logger: Logger;
  readonly #openFiles = new Set<DiskFile>();
  #temporaries = 0;
  /** Never cleared: after a failed sync, nobody can say what the disk holds. */
  #failure: unknown;

  constructor(disk: Disk, random: Random, logger: Logger) {
    this.path = disk.path;
    this.#disk = disk;
    this.#random = random;
    this.#logger = logger;
  }

  get failed(): boolean {
    return this.#failure !== undefined;
  }

  /** From now on every operation rejects, with the first error given here. */
  fail(error: unknown): void {
    this.#failure ??= error;
  }

  throwIfFailed(): void {
    if (this.failed) throw this.#failure;
  }

  temporaryName(): string {
    return temporaryName(randomId(this.#random), this.#temporaries++);
  }

  list(): Promise<string[]> {
    return this.#attempt("list", "", () => this.#disk.list());
  }

  create(name: string, use?: "journal"): Promise<DiskFile> {
    return this.#attempt("create", name, async () => this.#guard(name, await this.#disk.create(name, use)));
  }

  open(name: string): Promise<DiskFile> {
    return this.#attempt("open", name, async () => this.#guard(name, await this.#disk.open(name)));
  }

  rename(from: string, to: string): Promise<void> {
    return this.#attempt("rename a file to", to, () => this.#disk.rename(from, to));
  }

  sync(): Promise<void> {
    return this.#attempt("sync", "", () => this.#disk.syncDirectory());
  }

  /** Removes a file that nothing needs. It never rejects, since the next start tries again. */
  async discard(name: string): Promise<void> {
    if (this.failed) return;
    try {
      await this.#disk.remove(name);
    } catch (error) {
      if (codeOf(error) === "ENOENT") return;
      this.#logger.warn({ file: `${this.path}/${name}`, cause: messageOf(error) }, "could not remove a file");
    }
  }

  async readWhole(name: string): Promise<Buffer> {
    return asBuffer(await this.reading(name, async (file) => file.read(0, await file.size())));
  }

  /** For a file that must be there. One that is not, or has a block that the disk cannot read, is damaged. */
  async reading<T>(name: string, read: (file: DiskFile) => Promise<T>): Promise<T> {
    let file: DiskFile | undefined;
    try {
      file = await this.open(name);
      return await read(file);
    } catch (error) {
      const code = error instanceof StorageError && !this.failed ? codeOf(error.cause) : undefined;
      if (code === "ENOENT") throw new Damage(this.path, name, "is missing");
      if (code === "EIO") throw new Damage(this.path, name, "cannot be read (EIO)");
      throw error;
    } finally {
      await file?.close();
    }
  }

  /** A crash leaves the old content or the new. The new is durable after the next `sync`. */
  async replace(name: string, bytes: Uint8Array): Promise<void> {
    const temporary = this.temporaryName();
    const file = await this.create(temporary);
    try {
      await file.write(0, bytes);
      await file.sync();
      // After an I/O error a rename may still have happened, and nobody knows which content counts.
      await this.rename(temporary, name).catch((error) => {
        if (!(error instanceof StorageError && error.kind === "full")) this.fail(error);
        throw error;
      });
    } catch (error) {
      await this.discard(temporary);
      throw error;
    } finally {
      await file.close();
    }
  }

  async closeFiles(): Promise<void> {
    for (const file of this.#openFiles) await file.close();
  }

  #guard(name: string, file: DiskFile): DiskFile {
    const guarded: DiskFile = {
      size: () => this.#attempt("measure", name, () => file.size()),
      read: (offset, length) => this.#attempt("read", name, () => file.read(offset, length)),
      write: (offset, bytes) => this.#attempt("write", name, () => file.write(offset, bytes)),
      sync: () => this.#attempt("sync", name, () => file.sync()),
      close: async () => {
        // Whatever matters was synced first, so an error here tells nothing.
        if (this.#openFiles.delete(guarded)) await file.close().catch(() => {});
      },
    };
    this.#openFiles.add(guarded);
    return guarded;
  }

  async #attempt<T>(verb: string, name: string, operation: () => Promise<T>): Promise<T> {
    this.throwIfFailed();
    let result: T;
    try {
      result = await operation();
    } catch (cause) {
      const error = diskFailure(`${verb} ${this.path}/${name}`, cause);
      if (verb === "sync") {
        mark("storage: a sync failed");
        this.fail(error);
      }
      throw error;
    }
    // Another file's sync may have failed meanwhile.
    this.throwIfFailed();
    return result;
  }
}
