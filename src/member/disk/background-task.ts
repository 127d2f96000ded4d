import { messageOf } from "../../base/errors.js";
import { StorageError } from "../../storage/errors.js";
import type { Storage } from "../../storage/storage.js";
import type { Context } from "../context.js";

const RETRY_AFTER_MS = 5000;

/** Work on the disk that no request waits for: one piece at a time, with a pause after a failure. */
export class BackgroundTask {
  #notBeforeMs = 0;

  constructor(
    private readonly context: Context,
    private readonly storage: Storage,
  ) {}

  /** Does nothing if it is too soon. `action` goes on from "could not". */
  try(action: string, work: () => Promise<void>): void {
    const { clock, logger, fail } = this.context;
    if (clock.monotonicMs() < this.#notBeforeMs) return;
    this.#notBeforeMs = Number.POSITIVE_INFINITY;
    work().then(
      () => {
        this.#notBeforeMs = 0;
      },
      (error: unknown) => {
        this.#notBeforeMs = clock.monotonicMs() + RETRY_AFTER_MS;
        if (!(error instanceof StorageError) || this.storage.failed) fail(error);
        else if (error.kind !== "closed") logger.warn({ cause: messageOf(error) }, `could not ${action}`);
      },
    );
  }
}
