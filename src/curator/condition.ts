import type { Clock } from "../base/clock.js";

/** A condition variable. Every wait has a limit, and leaves nothing behind. */
export class Condition {
  readonly #waiters = new Set<() => void>();

  constructor(private readonly clock: Clock) {}

  get waiting(): number {
    return this.#waiters.size;
  }

  /** Resolves at the next `notifyAll`, at the limit, or when the signal aborts. */
  wait(limitMs: number, signal?: AbortSignal): Promise<void> {
    return new Promise((resolve) => {
      if (signal?.aborted) return resolve();
      const wake = (): void => {
        timer.cancel();
        this.#waiters.delete(wake);
        signal?.removeEventListener("abort", wake);
        resolve();
      };
      const timer = this.clock.after(limitMs, wake);
      this.#waiters.add(wake);
      signal?.addEventListener("abort", wake);
    });
  }

  notifyAll(): void {
    for (const wake of this.#waiters) wake();
  }
}
