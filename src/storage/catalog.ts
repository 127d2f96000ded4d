import { mark } from "../base/coverage.js";
import type { Manifest, SnapshotListing } from "../wire/generated/storage_pb.js";
import type { Directory } from "./directory.js";
import type { Log } from "./log.js";
import { writeManifest } from "./manifest.js";
import { segmentName, snapshotName } from "./names.js";
import { Segment } from "./segment.js";
import { Serial } from "./serial.js";
import type { VoteFile } from "./vote-file.js";

/** Keeps the manifest up to date, one change at a time, and removes the files that it drops. */
export class Catalog {
  readonly #directory: Directory;
  readonly #log: Log;
  readonly #votes: VoteFile;
  readonly #changes = new Serial();
  /** Apart from the changes, because removing a big file is slow and a write may be waiting for one. */
  readonly #removals = new Serial();
  #identity: Uint8Array | undefined;
  #snapshot: SnapshotListing | undefined;

  constructor(directory: Directory, log: Log, votes: VoteFile, { identity, snapshot }: Manifest) {
    this.#directory = directory;
    this.#log = log;
    this.#votes = votes;
    this.#identity = identity;
    this.#snapshot = snapshot;
  }

  get snapshotIndex(): number {
    return Number(this.#snapshot?.index ?? 0);
  }

  get snapshotBytes(): number {
    return Number(this.#snapshot?.bytes ?? 0);
  }

  /** Records how far the log and the vote are durable, so that damage up to there is never taken for a tear. */
  seal(): Promise<void> {
    return this.#changes.run(() => this.#publish(this.#identity, this.#snapshot));
  }

  saveIdentity(identity: Uint8Array): Promise<void> {
    return this.#changes.run(() => this.#publish(identity, this.#snapshot));
  }

  /** Resolves to false, and leaves the file alone, if a snapshot with at least its index is installed. */
  installSnapshot(temporary: string, listing: SnapshotListing): Promise<boolean> {
    return this.#changes.run(async () => {
      this.#directory.throwIfFailed();
      const older = this.#snapshot;
      if (older !== undefined && older.index >= listing.index) {
        mark("storage: a snapshot was overtaken");
        return false;
      }
      const name = snapshotName(listing.index);
      try {
        await this.#directory.rename(temporary, name);
        await this.#directory.sync();
        await this.#publish(this.#identity, listing);
      } catch (error) {
        // Had the manifest changed, the failure would be final, and then nothing is removed.
        await this.#directory.discard(name);
        throw error;
      }
      if (older !== undefined) this.#remove(snapshotName(older.index));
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

  async #publish(identity: Uint8Array | undefined, snapshot: SnapshotListing | undefined): Promise<void> {
    const snapshotIndex = Number(snapshot?.index ?? 0);
    const needed = new Set(Segment.needed(this.#log.segments, snapshotIndex));
    const dropped = this.#log.segments.filter((segment) => !needed.has(segment));
    await writeManifest(this.#directory, {
      identity,
      snapshot,
      segments: [...needed].map(({ sequence, salt, bytes }) => ({
        sequence: BigInt(sequence),
        salt,
        sealedBytes: BigInt(bytes),
      })),
      voteSequence: BigInt(this.#votes.sequence),
      commitIndex: BigInt(this.#log.commitIndex),
    });
    this.#identity = identity;
    this.#snapshot = snapshot;
    this.#log.forget(dropped, snapshotIndex);
    for (const { sequence } of dropped) this.#remove(segmentName(sequence));
  }

  #remove(name: string): void {
    void this.#removals.run(() => this.#directory.discard(name));
  }
}
