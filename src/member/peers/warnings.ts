import type { Clock } from "../../base/clock.js";
import type { Logger } from "../../base/logger.js";

const PERIOD_MS = 30_000;
const COUNT_MAX = 16;
const CHARACTERS_MAX = 2000;

/** Troubles that repeat many times a second. Each is logged once a period, and shown in the status meanwhile. */
export class RepeatedWarnings {
  readonly #loggedAtMs = new Map<string, number>();

  constructor(
    private readonly clock: Clock,
    private readonly logger: Logger,
  ) {}

  get current(): string[] {
    this.#expire();
    return [...this.#loggedAtMs.keys()];
  }

  add(text: string): void {
    this.#expire();
    const warning = text.slice(0, CHARACTERS_MAX);
    if (this.#loggedAtMs.has(warning) || this.#loggedAtMs.size >= COUNT_MAX) return;
    this.#loggedAtMs.set(warning, this.clock.monotonicMs());
    this.logger.warn({}, warning);
  }

  #expire(): void {
    for (const [warning, atMs] of this.#loggedAtMs) {
      if (this.clock.monotonicMs() - atMs >= PERIOD_MS) this.#loggedAtMs.delete(warning);
    }
  }
}
