import { mark } from "../base/coverage.js";
import { SerialQueue } from "../base/serial-queue.js";
import type { Manifest, SnapshotListing } from "../protocol/generated/storage_pb.js";
import type { Entry, Position } from "../raft/durable.js";
import type { Directory } from "./directory.js";
import type { Log } from "./log.js";
import { encodeManifest } from "./manifest.js";
import { IDENTITY_NAME, MANIFEST_NAME, segmentName, snapshotName } from "./names.js";
import { compareFile } from "./scrub.js";
import { Segment } from "./segment.js";
import type { VoteFile } from "./vote-file.js";

type Contents = Pick<Manifest, "identity" | "note" | "snapshot" | "configuration" | "loss" | "authRevision">;

export interface Replacement {
  readonly position: Position;
  /** The log after the position, or nothing to call the replacement off. */
  entries(): readonly Entry[] | undefined;
  /** Called as soon as it is durable, before any other change. */
  done(): void;
}

/** Keeps the manifest up to date, one change at a time, and removes the files that it drops. */
export class Catalog {
  readonly #directory: Directory;
  readonly #log: Log;
  readonly #votes: VoteFile;
  readonly #changes = new SerialQueue();
  /** Apart from the changes, because removing a big file is slow and a write may be waiting for one. */
  readonly #removals = new SerialQueue();
  /** Always what is durable: it changes only after the manifest has. */
  #contents: Contents;
  /** What the manifest and the identity file hold, once this process has written them. */
  readonly #written = new Map<string, Buffer>();

  constructor(directory: Directory, log: Log, votes: VoteFile, manifest: Manifest) {
    const { identity, note, snapshot, configuration, loss, authRevision } = manifest;
    this.#directory = directory;
    this.#log = log;
    this.#votes = votes;
    this.#contents = { identity, note, snapshot, configuration, loss, authRevision };
  }

  get contents(): Readonly<Contents> {
    return this.#contents;
  }

  get snapshotIndex(): number {
    return Number(this.#contents.snapshot?.index ?? 0);
  }

  get snapshotBytes(): number {
    return Number(this.#contents.snapshot?.bytes ?? 0);
  }

  /** Records how far the log and the vote are durable, so that damage up to there is never taken for a tear. */
  seal(): Promise<void> {
    return this.save({});
  }

  save(change: Partial<Omit<Contents, "snapshot">>): Promise<void> {
    return this.#changes.run(() => this.#publish(change));
  }

  /** Reads the manifest and the identity file back. Rejects with any Damage. */
  check(): Promise<void> {
    return this.#changes.run(async () => {
      for (const [name, bytes] of this.#written) await compareFile(this.#directory, name, bytes);
    });
  }

  /** Writes both anew. */
  rewrite(): Promise<void> {
    return this.#changes.run(() => this.#publish({}, true));
  }

  /**
   * Resolves to false, and leaves the file alone, if a snapshot with at least its index is installed.
   * `check` may throw, once its turn has come.
   */
  installSnapshot(temporary: string, listing: SnapshotListing, check: () => void): Promise<boolean> {
    return this.#changes.run(async () => {
      this.#directory.throwIfFailed();
      check();
      const older = this.#contents.snapshot;
      if (older !== undefined && older.index >= listing.index) {
        mark("storage: a snapshot was overtaken");
        return false;
      }
      await this.#install(temporary, { ...listing, generation: older?.generation ?? 0 });
      return true;
    });
  }

  /** Installs a snapshot of any index and a log written anew, in one step. No write may be in flight. */
  replaceSnapshot(temporary: string, listing: SnapshotListing, plan: Replacement): Promise<boolean> {
    return this.#changes.run(async () => {
      const entries = plan.entries();
      if (entries === undefined) return false;
      const generation = (this.#contents.snapshot?.generation ?? 0) + 1;
      await this.#install(temporary, { ...listing, generation }, async (publish) => {
        try {
          await this.#log.rewrite(plan.position, entries);
          await publish();
        } catch (error) {
          // Later writes would go to a segment that no manifest lists.
          this.#directory.fail(error);
          throw error;
        }
      });
      plan.done();
      return true;
    });
  }

  /** Resolves once the files dropped so far are gone. */
  removed(): Promise<void> {
    return this.#removals.drained();
  }

  async drained(): Promise<void> {
    await this.#changes.drained();
    await this.removed();
  }

  async #install(
    temporary: string,
    snapshot: SnapshotListing,
    around = (publish: () => Promise<void>): Promise<void> => publish(),
  ): Promise<void> {
    const older = this.#contents.snapshot;
    const name = snapshotName(snapshot);
    try {
      await this.#directory.rename(temporary, name);
      await this.#directory.sync();
      await around(() => this.#publish({ snapshot }));
    } catch (error) {
      // Had the manifest changed, the failure would be final, and then nothing is removed.
      await this.#directory.discard(name);
      throw error;
    }
    if (older !== undefined) this.#remove(snapshotName(older));
  }

  async #publish(change: Partial<Contents>, both = false): Promise<void> {
    const contents = { ...this.#contents, ...change };
    const snapshotIndex = Number(contents.snapshot?.index ?? 0);
    const needed = new Set(Segment.needed(this.#log.segments, snapshotIndex));
    const dropped = this.#log.segments.filter((segment) => !needed.has(segment));
    const { identity, note, configuration, authRevision } = contents;
    const spare = encodeManifest({ identity, note, configuration, authRevision });
    if (both || !this.#written.get(IDENTITY_NAME)?.equals(spare)) await this.#write(IDENTITY_NAME, spare);
    const manifest = encodeManifest({
      ...contents,
      segments: [...needed].map(({ sequence, salt, bytes }) => ({
        sequence: BigInt(sequence),
        salt,
        sealedBytes: BigInt(bytes),
      })),
      voteSequence: BigInt(this.#votes.sequence),
      commitIndex: BigInt(this.#log.commitIndex),
    });
    await this.#write(MANIFEST_NAME, manifest);
    await this.#directory.sync();
    this.#contents = contents;
    this.#log.forget(dropped, snapshotIndex);
    for (const { sequence } of dropped) this.#remove(segmentName(sequence));
  }

  async #write(name: string, bytes: Buffer): Promise<void> {
    await this.#directory.replace(name, bytes);
    this.#written.set(name, bytes);
  }

  #remove(name: string): void {
    void this.#removals.run(() => this.#directory.discard(name));
  }
}
