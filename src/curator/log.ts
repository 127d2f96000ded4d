import type { Clock, Timer } from "../base/clock.js";
import type { Logger } from "../base/logger.js";

export const SUMMARY_MS = 60_000;

const emit = (_fields: object, message: string): void => process.emitWarning(message, "TenureWarning");
const WARNINGS: Logger = { info() {}, warn: emit, error: emit };

interface Repeats {
  count: number;
  last: { readonly fields: object; readonly message: string };
  timer: Timer;
}

/** Logs the first warning of a kind at once, and the rest as one count a minute, so that no cause is buried. */
export class Log {
  readonly #repeatsByKind = new Map<string, Repeats>();
  #closed = false;

  constructor(
    private readonly clock: Clock,
    private readonly logger: Logger = WARNINGS,
  ) {}

  info(fields: object, message: string): void {
    this.logger.info(fields, message);
  }

  /** `kind` must come from a small fixed set: never from a request. */
  warn(kind: string, message: string, fields: object = {}): void {
    const repeats = this.#repeatsByKind.get(kind);
    if (repeats) {
      repeats.count++;
      repeats.last = { fields, message };
    } else if (!this.#closed) {
      this.logger.warn({ kind, ...fields }, message);
      this.#repeatsByKind.set(kind, { count: 0, last: { fields, message }, timer: this.#arm(kind) });
    }
  }

  close(): void {
    this.#closed = true;
    for (const [kind, repeats] of this.#repeatsByKind) {
      repeats.timer.cancel();
      if (repeats.count > 0) this.#summarize(kind, repeats);
    }
    this.#repeatsByKind.clear();
  }

  #arm(kind: string): Timer {
    return this.clock.after(SUMMARY_MS, () => {
      const repeats = this.#repeatsByKind.get(kind);
      if (!repeats?.count) return void this.#repeatsByKind.delete(kind);
      this.#summarize(kind, repeats);
      repeats.count = 0;
      repeats.timer = this.#arm(kind);
    });
  }

  #summarize(kind: string, { count, last }: Repeats): void {
    this.logger.warn(
      { kind, ...last.fields, count },
      `${count} more within a minute, the last: ${last.message}`,
    );
  }
}
