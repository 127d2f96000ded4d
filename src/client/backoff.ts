import type { Clock } from "../base/clock.js";
import type { Random } from "../base/random.js";
import { abortable, type Signal } from "./signals.js";

export interface Surroundings {
  readonly clock: Clock;
  readonly random: Random;
}

/** Pauses that double up to a limit. Each is cut by up to half, so that clients do not retry in step. */
export class Backoff {
  #nextMs: number;

  constructor(
    private readonly surroundings: Surroundings,
    private readonly range: { readonly firstMs: number; readonly maxMs: number },
  ) {
    this.#nextMs = range.firstMs;
  }

  /** Ends early, without an error, if the signal aborts. */
  async pause(signal: Signal): Promise<void> {
    const { clock, random } = this.surroundings;
    const delayMs = this.#nextMs * (1 - random() / 2);
    this.#nextMs = Math.min(2 * this.#nextMs, this.range.maxMs);
    await abortable<void>(signal, (resolve) => {
      const timer = clock.after(delayMs, resolve);
      return () => timer.cancel();
    }).catch(() => {});
  }

  reset(): void {
    this.#nextMs = this.range.firstMs;
  }
}
