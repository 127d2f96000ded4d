import type { Logger } from "../../base/logger.js";

const PERIOD_MS = 60_000;
const CAUSES_MAX = 16;
const OTHER = "too many different causes to list";

/** Warnings that a stranger can provoke at will: each cause is written once, and then counted by the minute. */
export class FoldedLog {
  readonly #repeats = new Map<string, number>();

  constructor(
    private readonly logger: Logger,
    private readonly message: string,
  ) {}

  warn(given: string, fields: object): void {
    const cause = this.#repeats.has(given) || this.#repeats.size < CAUSES_MAX ? given : OTHER;
    const repeats = this.#repeats.get(cause);
    this.#repeats.set(cause, repeats === undefined ? 0 : repeats + 1);
    if (repeats !== undefined) return;
    this.logger.warn({ ...fields, cause }, this.message);
    this.#count(cause);
  }

  #count(cause: string): void {
    setTimeout(() => {
      const repeats = this.#repeats.get(cause);
      if (!repeats) return void this.#repeats.delete(cause);
      this.logger.warn({ cause, repeats }, this.message);
      this.#repeats.set(cause, 0);
      this.#count(cause);
    }, PERIOD_MS).unref();
  }
}
