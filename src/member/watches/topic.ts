import type { KeyRange } from "../../state/key-range.js";

/** With more changes than this to read, a watch scans the log, which then holds much that it wants. */
const HITS_MAX = 64;

export interface Sleeper {
  /** There may be something to read, from this revision on and not before it. */
  wake(revision: number): void;
}

/** What the watches of one key range share: who has nothing to read, and where the latest changes are. */
export class Topic {
  watchCount = 0;
  readonly sleepers = new Set<Sleeper>();
  /** The log position of every dispatched change to the range from `#knownFrom` on. */
  #hits: number[] = [];
  #knownFrom: number;
  #quietAfter: number;

  /** Starts where dispatch stands. */
  constructor(
    readonly range: KeyRange,
    position: number,
    revision: number,
  ) {
    this.#knownFrom = position;
    this.#quietAfter = revision;
  }

  /** No change to the range has been dispatched after this revision. */
  get quietAfter(): number {
    return this.#quietAfter;
  }

  hit(position: number, revision: number): void {
    if (this.#hits.push(position) > HITS_MAX) {
      this.#hits.splice(0, HITS_MAX / 2);
      this.#knownFrom = this.#hits[0] ?? position;
    }
    this.#quietAfter = revision;
    this.#wakeAll(revision);
  }

  /** Dispatch has skipped from one revision to another, so each watch must look through those itself. */
  restart(position: number, fromRevision: number, toRevision: number): void {
    this.#hits = [];
    this.#knownFrom = position;
    this.#quietAfter = toRevision;
    this.#wakeAll(fromRevision + 1);
  }

  /** The first position from this one on that may hold a dispatched change to the range. */
  seek(position: number): number {
    if (position < this.#knownFrom) return position;
    // From the end, where a watch that keeps up is.
    return this.#hits[this.#hits.findLastIndex((hit) => hit < position) + 1] ?? Infinity;
  }

  #wakeAll(revision: number): void {
    if (this.sleepers.size === 0) return;
    for (const sleeper of this.sleepers) sleeper.wake(revision);
    this.sleepers.clear();
  }
}
