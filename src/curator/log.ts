import type { Clock, Timer } from "../base/clock.js";
import type { Logger } from "../base/logger.js";

export const FOLD_MS = 60_000;

const warn = (_fields: object, message: string): void => process.emitWarning(message, "TenureWarning");
const WARNINGS: Logger = { info() {}, warn, error: warn };

interface Fold {
  count: number;
  last: { readonly fields: object; readonly message: string };
  timer: Timer;
}

/** Logs the first trouble of a kind at once, and the rest as one count a minute, so that no cause is buried. */
export class Log {
  readonly #folds = new Map<string, Fold>();
  #closed = false;

  constructor(
    private readonly clock: Clock,
    private readonly logger: Logger = WARNINGS,
  ) {}

  info(fields: object, message: string): void {
    this.logger.info(fields, message);
  }

  /** `kind` must come from a small fixed set: never from a request. */
  trouble(kind: string, message: string, fields: object = {}): void {
    const fold = this.#folds.get(kind);
    if (fold) {
      fold.count++;
      fold.last = { fields, message };
    } else if (!this.#closed) {
      this.logger.warn({ kind, ...fields }, message);
      this.#folds.set(kind, { count: 0, last: { fields, message }, timer: this.#arm(kind) });
    }
  }

  close(): void {
    this.#closed = true;
    for (const [kind, fold] of this.#folds) {
      fold.timer.cancel();
      if (fold.count > 0) this.#tell(kind, fold);
    }
    this.#folds.clear();
  }

  #arm(kind: string): Timer {
    return this.clock.after(FOLD_MS, () => {
      const fold = this.#folds.get(kind);
      if (!fold?.count) return void this.#folds.delete(kind);
      this.#tell(kind, fold);
      fold.count = 0;
      fold.timer = this.#arm(kind);
    });
  }

  #tell(kind: string, { count, last }: Fold): void {
    this.logger.warn(
      { kind, ...last.fields, count },
      `${count} more within a minute, the last: ${last.message}`,
    );
  }
}
