import { Backoff } from "../../base/backoff.js";
import type { Context } from "../context.js";
import { DEFAULT_SETTINGS } from "../settings.js";

const RETRY = { firstMs: 250, maxMs: DEFAULT_SETTINGS.scrubIntervalMs };

/** When a leader calls a scrub: at each interval, and sooner while something waits for one. */
export class Schedule {
  readonly #retry = new Backoff(RETRY);
  #circumstances = "";

  constructor(private readonly context: Context) {}

  /**
   * `circumstances` names who waits and who answers, and is empty if nobody waits. While they stay the same
   * another scrub will probably settle no more than the last, so the pauses double.
   */
  due(lastAtMs: number, circumstances: string): boolean {
    const { clock, settings } = this.context;
    const { scrubIntervalMs } = settings;
    const sinceMs = clock.monotonicMs() - lastAtMs;
    if (circumstances !== this.#circumstances) this.#retry.reset();
    this.#circumstances = circumstances;
    if (scrubIntervalMs > 0 && sinceMs >= scrubIntervalMs) return true;
    if (circumstances === "" || sinceMs < this.#retry.delayMs) return false;
    this.#retry.next();
    return true;
  }
}
