import type { Context } from "../context.js";
import { DEFAULT_SETTINGS } from "../settings.js";

const RETRY_FIRST_MS = 250;

/** When a leader calls a scrub: at each interval, and sooner while something waits for one. */
export class Schedule {
  #retry = { circumstances: "", afterMs: 0 };

  constructor(private readonly context: Context) {}

  /**
   * `circumstances` names who waits and who answers, and is empty if nobody waits. While they stay the same
   * another scrub will probably settle no more than the last, so the pauses double.
   */
  due(lastAtMs: number, circumstances: string): boolean {
    const { clock, settings } = this.context;
    const { scrubIntervalMs } = settings;
    const sinceMs = clock.monotonicMs() - lastAtMs;
    if (circumstances !== this.#retry.circumstances) this.#retry = { circumstances, afterMs: RETRY_FIRST_MS };
    if (scrubIntervalMs > 0 && sinceMs >= scrubIntervalMs) return true;
    if (circumstances === "" || sinceMs < this.#retry.afterMs) return false;
    this.#retry.afterMs = Math.min(2 * this.#retry.afterMs, DEFAULT_SETTINGS.scrubIntervalMs);
    return true;
  }
}
