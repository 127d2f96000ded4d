import { type Clock, systemClock, type Timer } from "../../base/clock.js";

/** `performance.now()` starts with each process. This clock reads the same in all of a machine's. */
export const machineClock: Clock = {
  ...systemClock,
  monotonicMs: () => Number(process.hrtime.bigint() / 1000n) / 1000,
};

/**
 * The instant up to which a lease is sure to stand. It is absolute, so no delay on its way to another
 * process can extend it, and on both clocks, because a suspended machine's monotonic one may stop.
 */
export interface Deadline {
  readonly monotonicMs: number;
  readonly wallMs: number;
}

export function deadlineOf(clock: Clock, tenure: { readonly remainingMs: number }): Deadline {
  // The clocks are read first: a freeze between these lines then brings the deadline forward.
  const [monotonicMs, wallMs] = [clock.monotonicMs(), clock.wallMs()];
  const { remainingMs } = tenure;
  return { monotonicMs: monotonicMs + remainingMs, wallMs: wallMs + remainingMs };
}

/** How long before the deadline each signal is due. */
export interface Margins {
  readonly terminateMs: number;
  readonly killMs: number;
}

const KILL_MARGIN_MAX_MS = 5000;

/**
 * A healthy holder renews with more than half of its TTL left. SIGTERM waits for the last quarter,
 * so a renewal may be over a third of the TTL late at no cost.
 */
export function marginsFor(ttlMs: number, graceMs: number): Margins {
  const killMs = Math.min(ttlMs / 10, KILL_MARGIN_MAX_MS);
  return { terminateMs: Math.min(ttlMs / 4, killMs + graceMs), killMs };
}

/** Timers do not count a suspension, so the wall clock is read at least this often. */
export const CHECK_INTERVAL_MS = 100;

/** Rings once, a margin before a deadline that renewals keep moving. It is silent until first set. */
export class Alarm {
  readonly #clock: Clock;
  readonly #marginMs: number;
  readonly #ring: () => void;
  #deadline: Deadline | undefined;
  #timer: Timer | undefined;
  #done = false;

  constructor(clock: Clock, marginMs: number, ring: () => void) {
    this.#clock = clock;
    this.#marginMs = marginMs;
    this.#ring = ring;
  }

  /** Whether it is time to ring, by the clock, or has been. */
  get due(): boolean {
    return this.#done || this.#leftMs() <= 0;
  }

  set(deadline: Deadline): void {
    this.#deadline = deadline;
    this.#schedule();
  }

  cancel(): void {
    this.#done = true;
    this.#timer?.cancel();
  }

  #leftMs(): number {
    if (!this.#deadline) return Number.POSITIVE_INFINITY;
    const { monotonicMs, wallMs } = this.#deadline;
    return Math.min(monotonicMs - this.#clock.monotonicMs(), wallMs - this.#clock.wallMs()) - this.#marginMs;
  }

  #schedule(): void {
    if (this.#done) return;
    this.#timer?.cancel();
    // After a stall, timers run before input, and a later deadline may be waiting to be read.
    const check = (): void => this.#clock.soon(() => this.#check());
    this.#timer = this.#clock.after(Math.min(this.#leftMs(), CHECK_INTERVAL_MS), check);
  }

  #check(): void {
    if (this.#done) return;
    if (this.#leftMs() > 0) {
      this.#schedule();
      return;
    }
    this.cancel();
    this.#ring();
  }
}
