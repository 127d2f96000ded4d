import type { Clock, Timer } from "../base/clock.js";
import { mark } from "../base/coverage.js";
import { messageOf } from "../base/errors.js";
import type { Logger } from "../base/logger.js";
import type { Catalog } from "./catalog.js";
import type { Directory } from "./directory.js";

/** How long after a write the manifest vouches for it. Until then, damage to it can pass for a tear. */
export const SEAL_DELAY_MS = 500;

/** Has the manifest record how much of the log is synced, beside the log's writes and not in their way. */
export class Sealer {
  #timer: Timer | undefined;

  constructor(
    private readonly directory: Directory,
    private readonly catalog: Catalog,
    private readonly clock: Clock,
    private readonly logger: Logger,
  ) {}

  sealSoon(): void {
    this.#timer ??= this.clock.after(SEAL_DELAY_MS, () => void this.#due());
  }

  cancel(): void {
    this.#timer?.cancel();
  }

  /** A seal only sharpens recovery's judgement, so it rejects only if the failure is final. */
  async seal(): Promise<void> {
    if (this.directory.failed) return;
    try {
      await this.catalog.seal();
    } catch (error) {
      this.directory.throwIfFailed();
      mark("storage: a seal was skipped");
      this.logger.warn({ cause: messageOf(error) }, "could not seal the log; no write is lost");
    }
  }

  async #due(): Promise<void> {
    this.#timer = undefined;
    await this.seal().catch((error) => {
      this.logger.error({ cause: messageOf(error) }, "the disk failed, and nothing more will be stored");
    });
  }
}
