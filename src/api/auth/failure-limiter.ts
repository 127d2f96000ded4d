import type { Clock } from "../../base/clock.js";

/** So many failures in a row are free, and after that one in each period. */
export const FAILURES_BURST = 10;
export const FAILURE_PERIOD_MS = 2000;
/** Each costs a slow hash, so one that is pushed out has long been forgiven. */
const REMEMBERED_MAX = 10_000;

/** Counts failed logins by source. Nothing is locked for longer than one period after the failures stop. */
export class FailureLimiter {
  readonly #clock: Clock;
  /** When all of a source's failures will have been forgiven. The least recent comes first. */
  readonly #forgivenMs = new Map<string, number>();

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  allows(source: string): boolean {
    const owedMs = (this.#forgivenMs.get(source) ?? 0) - this.#clock.monotonicMs();
    return owedMs <= (FAILURES_BURST - 1) * FAILURE_PERIOD_MS;
  }

  add(source: string): void {
    const fromMs = Math.max(this.#forgivenMs.get(source) ?? 0, this.#clock.monotonicMs());
    this.#forgivenMs.delete(source);
    this.#forgivenMs.set(source, fromMs + FAILURE_PERIOD_MS);
    const [oldest = source] = this.#forgivenMs.keys();
    if (this.#forgivenMs.size > REMEMBERED_MAX) this.#forgivenMs.delete(oldest);
  }
}
