import type { Context } from "./context.js";
import type { DiskScrubber } from "./disk/scrubber.js";
import type { IntegrityStatus } from "./integrity/status.js";
import { type OutOfService, Unavailable } from "./unavailable.js";

/** Whether the member serves. A withdrawn one still stores entries and votes, as neither depends on its state. */
export class Availability {
  readonly #listeners = new Set<(withdrawn: boolean) => void>();
  #withdrawn = false;

  constructor(
    private readonly context: Context,
    private readonly status: IntegrityStatus,
    private readonly disk: DiskScrubber,
  ) {}

  /** Its state is wrong, incomplete or in doubt. */
  get withdrawn(): boolean {
    return this.#withdrawn;
  }

  get outOfService(): OutOfService | undefined {
    if (!this.context.running) return "stopped";
    return this.#withdrawn ? "withdrawn" : undefined;
  }

  /** It is withdrawn only because nobody can say yet whether its state is right. */
  get inDoubt(): boolean {
    return this.context.running && this.status.inDoubt && !this.disk.catchingUp;
  }

  /** Makes a client's request, unless the member is out of service. */
  serve<T>(request: () => Promise<T>): Promise<T> {
    const { outOfService } = this;
    return outOfService ? Promise.reject(new Unavailable(outOfService)) : request();
  }

  /** Returns the way to unsubscribe. */
  onChange(listener: (withdrawn: boolean) => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  /** To be called when a quarantine, a dispute or a rebuild may have begun or ended. */
  update(): void {
    const { context, status, disk } = this;
    context.raft.standAside(status.quarantined);
    const withdrawn = status.quarantined || status.inDoubt || disk.catchingUp;
    if (withdrawn === this.#withdrawn || !context.running) return;
    this.#withdrawn = withdrawn;
    context.wake();
    for (const listener of [...this.#listeners]) listener(withdrawn);
  }
}
