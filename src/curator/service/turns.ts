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
  readonly #taken = new Set<Pass>();

  constructor(
    private readonly clock: Clock,
    private readonly count: number,
  ) {}

  get waiting(): number {
    return this.#waiters.length;
  }

  /** Gives what passes the turn on, or `undefined` if none came in time. `keeps` can exempt it from its limit. */
  take(limitMs: number, keeps: () => boolean = () => false): Pass | Promise<Pass | undefined> {
    if (this.#taken.size < this.count) return this.#begin(keeps);
    return new Promise((resolve) => {
      const wake = (): void => {
        timer.cancel();
        resolve(this.#begin(keeps));
      };
      const timer = this.clock.after(limitMs, () => {
        this.#waiters.splice(this.#waiters.indexOf(wake), 1);
        resolve(undefined);
      });
      this.#waiters.push(wake);
    });
  }

  /** A new leader must not wait for what is stuck at the last. */
  passAll(): void {
    for (const pass of [...this.#taken]) pass();
  }

  #begin(keeps: () => boolean): Pass {
    const pass = (): void => {
      if (!this.#taken.delete(pass)) return;
      timer.cancel();
      this.#waiters.pop()?.();
    };
    this.#taken.add(pass);
    const timer = this.clock.after(TURN_MAX_MS, () => keeps() || pass());
    return pass;
  }
}
