import type { Clock } from "../../base/clock.js";

/** A slow upload or a stalled write must not keep others out. */
export const TURN_MAX_MS = 1000;

type Pass = () => void;

/**
 * Limits how many requests a follower has before the leader, and so how many connections it opens to it.
 * The newest goes first: under overload, the oldest are those whose callers are about to give up.
 */
export class Turns {
  readonly #waiters: (() => void)[] = [];
  #free: number;

  constructor(
    private readonly clock: Clock,
    count: number,
  ) {
    this.#free = count;
  }

  get waiting(): number {
    return this.#waiters.length;
  }

  /** Gives what passes the turn on, or `undefined` if none came within the limit. */
  take(limitMs: number): Pass | Promise<Pass | undefined> {
    if (this.#free > 0) {
      this.#free--;
      return this.#begin();
    }
    return new Promise((resolve) => {
      const wake = (): void => {
        timer.cancel();
        resolve(this.#begin());
      };
      const timer = this.clock.after(limitMs, () => {
        this.#waiters.splice(this.#waiters.indexOf(wake), 1);
        resolve(undefined);
      });
      this.#waiters.push(wake);
    });
  }

  #begin(): Pass {
    let passed = false;
    const pass = (): void => {
      if (passed) return;
      passed = true;
      timer.cancel();
      const next = this.#waiters.pop();
      if (next) next();
      else this.#free++;
    };
    const timer = this.clock.after(TURN_MAX_MS, pass);
    return pass;
  }
}
