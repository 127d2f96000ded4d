import type { Clock } from "../base/clock.js";

export const TURN_MAX_MS = 10;

/**
 * Spreads work over turns of the event loop. One answer of the leader lets go every read that waits, and building
 * all their responses at once could hold up heartbeats and renewals for seconds.
 */
export class Pacer {
  #startMs = 0;
  #nextTurn: Promise<void> | undefined;

  constructor(private readonly clock: Clock) {}

  /** Undefined if work may be done now, in this same step. Otherwise, when to ask again. */
  pause(): Promise<void> | undefined {
    const nowMs = this.clock.monotonicMs();
    if (this.#nextTurn) return nowMs - this.#startMs < TURN_MAX_MS ? undefined : this.#nextTurn;
    this.#startMs = nowMs;
    this.#nextTurn = new Promise((resolve) =>
      this.clock.soon(() => {
        this.#nextTurn = undefined;
        resolve();
      }),
    );
    return undefined;
  }

  run(work: () => void): void {
    const pause = this.pause();
    if (pause) void pause.then(() => this.run(work));
    else work();
  }
}
