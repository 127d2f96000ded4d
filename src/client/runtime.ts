import { withJitter } from "../base/backoff.js";
import type { Clock } from "../base/clock.js";
import type { Random } from "../base/random.js";
import { delay, type Signal } from "./signals.js";

/** Time and randomness, passed in so that the simulator can run the client. */
export interface Runtime {
  readonly clock: Clock;
  readonly random: Random;
}

/** Waits before a retry, with jitter. Ends early, without an error, if the signal aborts. */
export function pause({ clock, random }: Runtime, delayMs: number, signal: Signal): Promise<void> {
  return delay(clock, withJitter(delayMs, random), signal);
}
