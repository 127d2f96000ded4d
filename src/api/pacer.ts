import type { Clock } from "../base/clock.js";
import { mark } from "../base/coverage.js";

/** How long new work is done in one turn, and then again how long the work that had to wait. */
export const WORK_MAX_MS = 10;

export interface Work {
  /** Does a small part, and returns whether more is left. */
  slice(): boolean | undefined;
}

/**
 * Spreads clients' work over turns of the event loop, so that heartbeats and renewals go on. One answer of the leader
 * lets go every read that waits, and Node would read 2 MiB from each socket in one turn. Either can be seconds of work.
 */
export class Pacer {
  readonly #waiting = new Set<Work>();
  /** While there is one, or any work waits, `#endTurn` is due. */
  #deadlineMs: number | undefined;

  constructor(private readonly clock: Clock) {}

  /** The turn's time runs from the first question. */
  hasTime(): boolean {
    if (this.#deadlineMs !== undefined) return this.clock.monotonicMs() < this.#deadlineMs;
    this.#deadlineMs = this.clock.monotonicMs() + WORK_MAX_MS;
    if (this.#waiting.size === 0) this.clock.soon(this.#endTurn);
    return true;
  }

  /** Does all of the work: now as far as this turn has time, and the rest in rotation with the others'. */
  share(work: Work): void {
    if (this.#waiting.has(work)) return;
    while (this.hasTime()) if (!work.slice()) return;
    mark("grpc: a connection waited for its turn");
    this.#waiting.add(work);
  }

  /** Does none of it now. */
  defer(work: Work): void {
    this.hasTime();
    this.#waiting.add(work);
  }

  /** Undefined if work may be done now, in this same step. Otherwise, when to ask again. */
  pause(): Promise<void> | undefined {
    if (this.hasTime()) return undefined;
    return new Promise((resolve) => this.defer({ slice: () => void resolve() }));
  }

  run(work: () => void): void {
    const pause = this.pause();
    if (pause) void pause.then(() => this.run(work));
    else work();
  }

  readonly #endTurn = (): void => {
    this.#deadlineMs = this.clock.monotonicMs() + WORK_MAX_MS;
    for (const work of this.#waiting) {
      this.#waiting.delete(work);
      if (work.slice()) this.#waiting.add(work);
      if (!this.hasTime()) break;
    }
    this.#deadlineMs = undefined;
    if (this.#waiting.size > 0) this.clock.soon(this.#endTurn);
  };
}
