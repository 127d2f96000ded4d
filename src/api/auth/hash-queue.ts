import type { Clock } from "../../base/clock.js";
import { mark } from "../../base/coverage.js";
import { Unavailable } from "../../member/unavailable.js";

export const WAITING_MAX = 1024;
export const LANE_WAITING_MAX = 256;
export const WAIT_MAX_MS = 10_000;

interface Waiter {
  readonly deadlineMs: number;
  start(): void;
  refuse(error: Unavailable): void;
}

/**
 * Lets one slow hash run at a time, so that logins take one core at most. Lanes take turns, so a flood in
 * one delays another by a single hash. Past its bounds it refuses as overloaded.
 */
export class HashQueue {
  readonly #clock: Clock;
  /** The first has the next turn. None is empty. */
  readonly #lanes = new Map<string, Waiter[]>();
  #waiting = 0;
  #busy = false;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  async run<T>(lane: string, work: () => Promise<T>): Promise<T> {
    if (this.#busy) await new Promise<void>((start, refuse) => this.#queue(lane, start, refuse));
    this.#busy = true;
    try {
      return await work();
    } finally {
      this.#next();
    }
  }

  #queue(lane: string, start: () => void, refuse: Waiter["refuse"]): void {
    const waiters = this.#lanes.get(lane) ?? [];
    if (waiters.length >= LANE_WAITING_MAX) throw new Unavailable("overloaded");
    waiters.push({ deadlineMs: this.#clock.monotonicMs() + WAIT_MAX_MS, start, refuse });
    this.#lanes.set(lane, waiters);
    if (++this.#waiting <= WAITING_MAX) return;
    // The longest lane pays, so that a full queue does not shut out a newcomer.
    mark("auth: the queue for hashing was full");
    const [name, longest] = [...this.#lanes].reduce((a, b) => (b[1].length > a[1].length ? b : a));
    longest.pop()?.refuse(new Unavailable("overloaded"));
    if (longest.length === 0) this.#lanes.delete(name);
    this.#waiting--;
  }

  #next(): void {
    for (const [lane, waiters] of this.#lanes) {
      const waiter = waiters.shift();
      this.#waiting--;
      this.#lanes.delete(lane);
      if (waiters.length > 0) this.#lanes.set(lane, waiters);
      if (waiter && waiter.deadlineMs > this.#clock.monotonicMs()) {
        waiter.start();
        return;
      }
      waiter?.refuse(new Unavailable("overloaded"));
    }
    this.#busy = false;
  }
}
