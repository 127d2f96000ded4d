import { assert } from "../base/assert.js";
import type { Clock } from "../base/clock.js";
import { mark } from "../base/coverage.js";
import type { Logger } from "../base/logger.js";
import type { Random } from "../base/random.js";
import { SerialQueue } from "../base/serial-queue.js";
import type { Configuration } from "../protocol/generated/configuration_pb.js";
import type { Loss } from "../protocol/generated/storage_pb.js";
import type { Entry, Position, Vote, Write } from "../raft/durable.js";
import { Catalog } from "./catalog.js";
import { Directory } from "./directory.js";
import type { Disk } from "./disk.js";
import { type Damage, StorageError } from "./errors.js";
import { type Chunks, Evidence } from "./evidence.js";
import { Log } from "./log.js";
import { readBack, type StateFiles, type StateReader } from "./read-back.js";
import { examine, type Inspection, tidy } from "./recovery.js";
import { discardAside, lastSequence, setAside } from "./salvage.js";
import { Sealer } from "./sealer.js";
import type { SnapshotHeader } from "./snapshot-file.js";
import type { SnapshotWriter } from "./snapshot-writer.js";
import { Snapshots } from "./snapshots.js";
import { Upkeep } from "./upkeep.js";
import { VoteFile } from "./vote-file.js";

export type { SnapshotHeader, SnapshotWriter };

const SEGMENT_BYTES = 32 * 2 ** 20;
/** The note is written again with every manifest. */
export const NOTE_MAX_BYTES = 4096;

export interface StorageOptions extends Inspection {
  readonly disk: Disk;
  readonly clock: Clock;
  readonly random: Random;
  readonly logger: Logger;
  /** Gets the snapshot's chunks in order. If `open` then rejects or finds no snapshot, whatever was built from them is void. */
  onSnapshotChunk(chunk: Uint8Array): void;
  /** A segment takes no more writes once it has this size. */
  readonly segmentBytes?: number;
}

export interface Recovered {
  readonly identity: Uint8Array | undefined;
  readonly note: Uint8Array | undefined;
  readonly vote: Vote;
  readonly snapshot: SnapshotHeader | undefined;
  /** All after the snapshot. */
  readonly entries: Entry[];
  /** A hint: from the snapshot's index to the last entry's, and covering only committed entries. */
  readonly commitIndex: number;
  /** Damage that this start has made good by itself. */
  readonly mended: readonly Damage[];
}

/**
 * A member's durable state: identity, vote, log and snapshot. A failed sync, or a failed write of the log
 * or the vote, is final: every later call rejects with that error, except `close` and a snapshot's `abort`.
 */
export class Storage {
  readonly upkeep: Upkeep;
  readonly #directory: Directory;
  readonly #log: Log;
  readonly #votes: VoteFile;
  readonly #catalog: Catalog;
  readonly #snapshots: Snapshots;
  readonly #sealer: Sealer;
  /** Whatever appends to the log. */
  readonly #appends = new SerialQueue();
  readonly #evidence: Evidence;
  /** The one write in flight. */
  #writing: Promise<void> | undefined;
  #closing: Promise<void> | undefined;

  /** All that it returns is durable. It changes nothing in a directory that it refuses. */
  static async open(options: StorageOptions): Promise<{ storage: Storage; recovered: Recovered }> {
    const { disk, random, logger, segmentBytes = SEGMENT_BYTES } = options;
    const directory = new Directory(disk, random, logger);
    try {
      const findings = await examine(directory, (chunk) => options.onSnapshotChunk(chunk), options);
      const { vote, snapshot, replay, mended, damage } = findings;
      if (replay.torn !== undefined) {
        mark("storage: dropped a torn tail");
        logger.warn(replay.torn, "dropped the end of the log: a write that a crash left unfinished");
      }
      await tidy(directory, findings);
      const evidence = new Evidence(directory, logger);
      for (const each of damage ? [...mended, damage] : mended) await evidence.report(each);
      const manifest = damage ? await setAside(directory, findings, damage) : findings.manifest;
      const votes = await VoteFile.start(directory, vote);
      // This syncs the directory, for the vote files too.
      const log = await Log.start({ directory, random, segmentBytes }, replay, lastSequence(findings));
      const catalog = new Catalog(directory, log, votes, manifest);
      await catalog.seal();
      await catalog.removed();
      const { entries, commitIndex } = replay;
      const { identity, note } = manifest;
      return {
        storage: new Storage(options, directory, log, votes, catalog, evidence),
        recovered: { identity, note, vote: vote.vote, snapshot, entries, commitIndex, mended },
      };
    } catch (error) {
      await directory.closeFiles();
      throw error;
    }
  }

  private constructor(
    options: StorageOptions,
    directory: Directory,
    log: Log,
    votes: VoteFile,
    catalog: Catalog,
    evidence: Evidence,
  ) {
    this.#directory = directory;
    this.#log = log;
    this.#votes = votes;
    this.#catalog = catalog;
    this.#evidence = evidence;
    this.#snapshots = new Snapshots(directory, log, catalog, this.#appends);
    this.#sealer = new Sealer(directory, catalog, options.clock, options.logger);
    this.upkeep = new Upkeep({ directory, log, votes, catalog, evidence, appends: this.#appends });
  }

  /** Whether a failure has been final. */
  get failed(): boolean {
    return this.#directory.failed;
  }

  /** Present from when damage takes a part of the log until `forgetLoss`, across restarts. */
  get loss(): Loss | undefined {
    return this.#catalog.contents.loss;
  }

  /** What `saveConfiguration` last stored. */
  get configuration(): Configuration | undefined {
    return this.#catalog.contents.configuration;
  }

  /** What `saveAuthRevision` last stored. */
  get authRevision(): bigint | undefined {
    return this.#catalog.contents.authRevision;
  }

  /** The size of the installed snapshot's file, or 0. */
  get snapshotBytes(): number {
    return this.#catalog.snapshotBytes;
  }

  /** How much the log has grown since the installed snapshot was begun. */
  get logBytesSinceSnapshot(): number {
    return this.#snapshots.logBytesSince;
  }

  /** Replaces the identity, atomically. */
  async saveIdentity(bytes: Uint8Array): Promise<void> {
    this.#throwIfEnded();
    await this.#catalog.save({ identity: new Uint8Array(bytes) });
  }

  /** Replaces the note, atomically. Calls take effect in order. */
  async saveNote(bytes: Uint8Array): Promise<void> {
    this.#throwIfEnded();
    assert(bytes.length <= NOTE_MAX_BYTES, "a note is small");
    await this.#catalog.save({ note: new Uint8Array(bytes) });
  }

  /** Keeps a committed configuration apart from the log and the snapshot, which damage may take. */
  async saveConfiguration(configuration: Configuration): Promise<void> {
    this.#throwIfEnded();
    await this.#catalog.save({ configuration });
  }

  /** Kept in the same way. */
  async saveAuthRevision(authRevision: bigint): Promise<void> {
    this.#throwIfEnded();
    await this.#catalog.save({ authRevision });
  }

  /** To be called once the log is whole again. It removes the files that were set aside. */
  async forgetLoss(): Promise<void> {
    this.#throwIfEnded();
    await this.#catalog.save({ loss: undefined });
    await discardAside(this.#directory);
  }

  /** Keeps a bounded file for people to study, and resolves to its path. A failure is only logged. */
  async keepEvidence(label: string, chunks: Chunks): Promise<string | undefined> {
    return this.#closing ? undefined : this.#evidence.keep(label, chunks);
  }

  /** Resolves when it is durable. One at a time. A commit index alone costs no I/O now. */
  async write(write: Write): Promise<void> {
    this.#throwIfEnded();
    assert(this.#writing === undefined, "one write is in flight at most");
    this.#writing = this.#appends.run(() => this.#write(write));
    try {
      await this.#writing;
    } catch (error) {
      this.#directory.fail(error);
      throw error;
    } finally {
      this.#writing = undefined;
    }
  }

  /** Several may be open beside `write`. The one with the highest index wins, in whatever order they commit. */
  async beginSnapshot(header: SnapshotHeader): Promise<SnapshotWriter> {
    this.#throwIfEnded();
    return this.#snapshots.begin(header);
  }

  /**
   * Reads what the state at an applied position is made of. Snapshots that are open now will fail as "outdated",
   * as they may be of the very state that is in doubt. So does this, if a later one is installed meanwhile.
   */
  async readBack(end: Position, reader: StateReader): Promise<void> {
    this.#throwIfEnded();
    this.#snapshots.outdateAll();
    await this.#catalog.drained();
    const files: StateFiles = await this.#appends.run(async () => ({
      snapshot: this.#catalog.contents.snapshot,
      segments: this.#log.segments.map(({ sequence, salt, bytes }) => ({ sequence, salt, bytes })),
    }));
    const outdated = new StorageError("outdated", "a later snapshot was installed meanwhile");
    if (Number(files.snapshot?.index ?? 0) > end.index) throw outdated;
    try {
      await readBack(this.#directory, files, end, reader);
    } catch (error) {
      throw files.snapshot === this.#catalog.contents.snapshot ? error : outdated;
    }
  }

  /** Waits for what is in flight, aborts open snapshots and seals the log. It leaves the Disk open. */
  close(): Promise<void> {
    this.#closing ??= this.#close();
    return this.#closing;
  }

  async #write(write: Write): Promise<void> {
    assert((write.restartAfter?.index ?? 0) <= this.#catalog.snapshotIndex, "the log restarts at a snapshot");
    if (write.vote !== undefined) await this.#votes.write(write.vote);
    if (await this.#log.append(write)) await this.#catalog.seal();
    if (this.#closing === undefined) this.#sealer.sealSoon();
  }

  async #close(): Promise<void> {
    this.#sealer.cancel();
    await this.upkeep.stop();
    await Promise.allSettled([this.#writing, ...this.#snapshots.abortAll()]);
    try {
      await this.#sealer.seal();
    } finally {
      await this.#catalog.drained();
      await this.#evidence.drained();
      await this.#directory.closeFiles();
    }
  }

  #throwIfEnded(): void {
    this.#directory.throwIfFailed();
    if (this.#closing !== undefined) throw new StorageError("closed", `${this.#directory.path} is closed`);
  }
}
