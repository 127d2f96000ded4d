import { mark } from "../base/coverage.js";
import type { SerialQueue } from "../base/serial-queue.js";
import type { Catalog } from "./catalog.js";
import type { Directory } from "./directory.js";
import { type Damage, orDamage, StorageError } from "./errors.js";
import type { Evidence } from "./evidence.js";
import type { Log } from "./log.js";
import { isDataName, segmentName, snapshotName, VOTE_NAMES } from "./names.js";
import { checkSegment, compareFile } from "./scrub.js";
import { readSnapshot } from "./snapshot-file.js";
import type { VoteFile } from "./vote-file.js";

export interface Files {
  readonly directory: Directory;
  readonly log: Log;
  readonly votes: VoteFile;
  readonly catalog: Catalog;
  readonly evidence: Evidence;
  /** Holds off writes of the log and the vote. */
  readonly appends: SerialQueue;
}

/** Finds and mends damage to the files of an open Storage. One call at a time. */
export class Upkeep {
  readonly #files: Files;
  /** A damaged segment or snapshot that is to be replaced. */
  #condemned: string | undefined;
  #work: Promise<unknown> | undefined;
  #stopped = false;

  constructor(files: Files) {
    this.#files = files;
  }

  /** Whether a repair waits for a snapshot that is committed with `replace`. */
  get needsSnapshot(): boolean {
    return this.#condemned !== undefined && this.#counts(this.#condemned);
  }

  /** Reads every file again. The first damage is logged, kept as evidence and returned. */
  scrub(): Promise<Damage | undefined> {
    return this.#track(async () => {
      for (const check of this.#checks()) {
        this.#throwIfStopped();
        const damage = (await orDamage(check())) ?? undefined;
        if (damage === undefined) continue;
        if (isDataName(damage.file) && !this.#counts(damage.file)) {
          mark("scrub: a file was dropped while it was read");
          continue;
        }
        await this.#files.evidence.report(damage);
        return damage;
      }
      return undefined;
    });
  }

  /** Writes a small file anew from memory. For a segment or a snapshot it only sets `needsSnapshot`. */
  mend({ file }: Damage): Promise<void> {
    const { catalog, appends } = this.#files;
    return this.#track(async () => {
      if (isDataName(file)) this.#condemned = file;
      else if (VOTE_NAMES.includes(file)) await appends.run(() => this.#rewriteVotes());
      else await catalog.rewrite();
    });
  }

  async stop(): Promise<void> {
    this.#stopped = true;
    await Promise.allSettled([this.#work]);
  }

  *#checks(): Iterable<() => Promise<void>> {
    const { directory, log, votes, catalog, appends } = this.#files;
    yield () => catalog.check();
    for (const name of VOTE_NAMES) yield () => appends.run(() => compareFile(directory, name, votes.image));
    for (const segment of [...log.segments]) yield () => checkSegment(directory, segment);
    const { snapshot } = catalog.contents;
    if (snapshot)
      yield async () => void (await readSnapshot(directory, snapshot, () => this.#throwIfStopped()));
  }

  #counts(name: string): boolean {
    const { log, catalog } = this.#files;
    const { snapshot } = catalog.contents;
    return (
      name === (snapshot && snapshotName(snapshot)) ||
      log.segments.some(({ sequence }) => name === segmentName(sequence))
    );
  }

  async #rewriteVotes(): Promise<void> {
    const { directory, votes } = this.#files;
    try {
      await votes.rewrite();
      await directory.sync();
    } catch (error) {
      directory.fail(error);
      throw error;
    }
  }

  async #track<T>(task: () => Promise<T>): Promise<T> {
    this.#throwIfStopped();
    const work = task();
    this.#work = work;
    return work;
  }

  #throwIfStopped(): void {
    if (this.#stopped) throw new StorageError("closed", `${this.#files.directory.path} is closed`);
  }
}
