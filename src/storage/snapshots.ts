import type { SerialQueue } from "../base/serial-queue.js";
import type { Entry } from "../raft/durable.js";
import type { Catalog } from "./catalog.js";
import type { Directory } from "./directory.js";
import { StorageError } from "./errors.js";
import type { Log } from "./log.js";
import type { SnapshotHeader } from "./snapshot-file.js";
import { PendingSnapshot, type SnapshotWriter } from "./snapshot-writer.js";

/** The snapshots that are being written, and their way into the catalog. */
export class Snapshots {
  readonly #open = new Set<PendingSnapshot>();
  /** How often the state has been replaced, or called into doubt. */
  #swaps = 0;
  /** The log's `appendedBytes` when the installed snapshot was begun. */
  #markBytes = 0;

  constructor(
    private readonly directory: Directory,
    private readonly log: Log,
    private readonly catalog: Catalog,
    private readonly appends: SerialQueue,
  ) {}

  get logBytesSince(): number {
    return this.log.appendedBytes - this.#markBytes;
  }

  async begin(header: SnapshotHeader): Promise<SnapshotWriter> {
    const { directory, catalog } = this;
    const markBytes = this.log.appendedBytes;
    const swaps = this.#swaps;
    const check = (): void => {
      if (swaps !== this.#swaps) throw new StorageError("outdated", "the state was replaced meanwhile");
    };
    const snapshot: PendingSnapshot = new PendingSnapshot(directory, {
      install: async (temporary, listing) => {
        if (await catalog.installSnapshot(temporary, listing, check)) this.#markBytes = markBytes;
        await catalog.removed();
      },
      replace: (temporary, listing, memory, swap) => {
        const entries = (): Entry[] | undefined => {
          directory.throwIfFailed();
          check();
          const applied = Math.max(header.index, catalog.snapshotIndex) <= memory.appliedIndex;
          return applied ? this.log.entriesAfter(header, memory) : undefined;
        };
        const done = (): void => {
          this.#markBytes = markBytes;
          if (swap) this.#swaps++;
          swap?.();
        };
        return this.appends.run(() =>
          catalog.replaceSnapshot(temporary, listing, { position: header, entries, done }),
        );
      },
      ended: () => this.#open.delete(snapshot),
    });
    this.#open.add(snapshot);
    await snapshot.begin(header);
    return snapshot;
  }

  /** No snapshot that has been begun is installed, unless that is happening already. */
  outdateAll(): void {
    this.#swaps++;
  }

  abortAll(): Promise<void>[] {
    return [...this.#open].map((snapshot) => snapshot.abort());
  }
}
