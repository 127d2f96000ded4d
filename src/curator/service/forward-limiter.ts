import type { Clock } from "../../base/clock.js";
import { Limiter, type WaitQueue } from "../../base/limiter.js";

/** A slow upload or a stalled write must not keep others out. */
export const PERMIT_MAX_MS = 1000;

type Release = () => void;

/** Under overload, the oldest waiters are those whose callers are about to give up. */
function newestFirst(): WaitQueue {
  const stack: (() => void)[] = [];
  return {
    get size() {
      return stack.length;
    },
    add: (grant) => stack.push(grant),
    delete: (grant) => stack.splice(stack.indexOf(grant), 1),
    take: () => stack.pop(),
  };
}

/** Limits how many requests a follower has before the leader, and so how many connections it opens to it. */
export class ForwardLimiter {
  readonly #permits: Limiter;
  readonly #held = new Set<Release>();

  constructor(
    private readonly clock: Clock,
    count: number,
  ) {
    this.#permits = new Limiter(count, newestFirst());
  }

  get waiting(): number {
    return this.#permits.waiting;
  }

  /** Gives what releases the permit, or `undefined` if none came in time. `keeps` can exempt it from its limit. */
  acquire(limitMs: number, keeps: () => boolean = () => false): Release | Promise<Release | undefined> {
    if (this.#permits.tryAcquire()) return this.#hold(keeps);
    return new Promise((resolve) => {
      const giveUp = this.#permits.wait(() => {
        timer.cancel();
        resolve(this.#hold(keeps));
      });
      const timer = this.clock.after(limitMs, () => {
        giveUp();
        resolve(undefined);
      });
    });
  }

  /** A new leader must not wait for what is stuck at the last. */
  releaseAll(): void {
    for (const release of [...this.#held]) release();
  }

  #hold(keeps: () => boolean): Release {
    const release = (): void => {
      if (!this.#held.delete(release)) return;
      timer.cancel();
      this.#permits.release();
    };
    this.#held.add(release);
    const timer = this.clock.after(PERMIT_MAX_MS, () => keeps() || release());
    return release;
  }
}
