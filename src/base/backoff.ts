import type { Random } from "./random.js";

export interface BackoffRange {
  readonly firstMs: number;
  readonly maxMs: number;
}

/** The delay after that many earlier ones, for a caller that keeps the count itself. */
export function backoffMs({ firstMs, maxMs }: BackoffRange, earlier: number): number {
  // Past this power a number is infinite, and a first delay of zero would give NaN.
  return Math.min(firstMs * 2 ** Math.min(earlier, 1023), maxMs);
}

/** Cuts a delay by up to half, so that those who failed together do not retry together. */
export function withJitter(delayMs: number, random: Random): number {
  return delayMs * (1 - random() / 2);
}

/** Delays that double up to a limit. The caller does the waiting. */
export class Backoff {
  #earlier = 0;

  constructor(private readonly range: BackoffRange) {}

  /** What `next` will return. */
  get delayMs(): number {
    return backoffMs(this.range, this.#earlier);
  }

  /** Returns this delay, in milliseconds, and doubles the following one. */
  next(): number {
    return backoffMs(this.range, this.#earlier++);
  }

  reset(): void {
    this.#earlier = 0;
  }
}
