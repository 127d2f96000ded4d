import type { Feed } from "./feed.js";
import type { Watch } from "./watch.js";

interface Round {
  /** How many requests it has yet to answer. */
  count: number;
  /** The store's revision when it began. */
  readonly revision: number;
  barrier?: number;
  /** The watches that may not have reached the barrier or, until there is one, the revision. */
  laggards?: Watch[];
}

/**
 * Decides when a stream's progress requests are answered. The answer must name a revision that every
 * watch has reached and none has passed, and under steady writes no such moment need come by itself. So
 * once every watch has reached the revision of the request, they are all brought to one barrier.
 */
export class ProgressRequests {
  /** The stream's other watches are up to date. */
  readonly #awake: ReadonlySet<Watch>;
  /** Requests that wait for the next round, so that a flood of them cannot put this one off. */
  #waiting = 0;
  #round: Round | undefined;

  constructor(
    private readonly feed: Feed,
    awake: ReadonlySet<Watch>,
  ) {
    this.#awake = awake;
  }

  get pending(): boolean {
    return this.#waiting > 0 || this.#round !== undefined;
  }

  /** No watch of the stream may read past this revision. */
  get limit(): number {
    return Math.min(this.#round?.barrier ?? Infinity, this.feed.revision);
  }

  add(): void {
    this.#waiting++;
  }

  /** An answer speaks for a new watch too, and must not name a revision from before its creation. */
  restartRound(): void {
    this.#waiting += this.#round?.count ?? 0;
    this.#round = undefined;
  }

  /** The revision with which to answer one request now, if any. */
  take(): number | undefined {
    if (!this.pending) return undefined;
    if (this.#round === undefined) {
      this.#round = { count: this.#waiting, revision: this.feed.present.revision };
      this.#waiting = 0;
    }
    const round = this.#round;
    if (round.barrier === undefined) {
      if (this.feed.behind && this.feed.revision < round.revision) return undefined;
      if (!this.#reached(round, Math.min(round.revision, this.limit))) return undefined;
      round.barrier = this.feed.revision;
      round.laggards = undefined;
    }
    const { limit } = this;
    if (!this.#reached(round, limit)) return undefined;
    if (--round.count === 0) this.#round = undefined;
    return limit;
  }

  #reached(round: Round, revision: number): boolean {
    round.laggards ??= [...this.#awake];
    for (let watch = round.laggards.at(-1); watch; watch = round.laggards.at(-1)) {
      if (this.#awake.has(watch) && watch.next <= revision) return false;
      round.laggards.pop();
    }
    return true;
  }
}
