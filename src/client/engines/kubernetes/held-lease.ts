// Keeps a Lease that was won: renews it, and ends the tenure as soon as it is seen to be lost.
import { present } from "../../../base/assert.js";
import { Backoff } from "../../../base/backoff.js";
import type { HeldClaim } from "../../engine.js";
import { RequestError, UnavailableError } from "../../errors.js";
import { Lease, type Renewal, Stopwatch } from "../../lease.js";
import { pause } from "../../runtime.js";
import type { Signal } from "../../signals.js";
import type { LeaseWriter } from "./lease-writer.js";
import { NO_STORE } from "./no-store.js";
import type { LeaseRecord } from "./record.js";
import type { Services } from "./services.js";
import { Tracker } from "./tracker.js";

const PAUSE_AFTER_REFUSAL = { firstMs: 250, maxMs: 500 };
/** A renewal that the server has put off for too long is tried once more, this long before the deadline. */
const LAST_TRY_MS = 1000;

/** Counts an acquired Lease as held once its token is written there for followers to read. */
export async function confirm(
  services: Services,
  writer: LeaseWriter,
  signal: Signal,
): Promise<HeldClaim | undefined> {
  const sent = new Stopwatch(services.clock);
  const { record, loss } = await writer.renew(signal);
  return record && !loss ? new HeldLease(services, writer, record, sent) : undefined;
}

class HeldLease implements HeldClaim {
  readonly token: bigint;
  readonly lease: Lease;
  readonly store = NO_STORE;

  constructor(
    private readonly services: Services,
    private readonly writer: LeaseWriter,
    record: LeaseRecord,
    sent: Stopwatch,
  ) {
    this.token = present(record.claim, "a renewed Lease bears its claim").token;
    const renew = (signal: Signal): Promise<Renewal> => this.#renew(signal);
    this.lease = new Lease(services.clock, { ttlMs: writer.ttlMs, sent, revision: record.version, renew });
    void this.#watchForLoss();
  }

  async #renew(signal: Signal): Promise<Renewal> {
    const backoff = new Backoff(PAUSE_AFTER_REFUSAL);
    const dueMs = this.services.clock.monotonicMs() + this.lease.remainingMs - LAST_TRY_MS;
    for (; ; await pause(this.services, backoff.next(), signal)) {
      try {
        const { record, loss } = await this.writer.renew(signal, dueMs);
        if (loss) this.#lose(loss, record);
        return { alive: !loss, revision: record?.version ?? this.lease.revision };
      } catch (error) {
        // A refusal may pass, as while an API server starts. If it lasts, the tenure ends with its words.
        const mayPass =
          error instanceof RequestError && this.lease.remainingMs > 2 * PAUSE_AFTER_REFUSAL.maxMs;
        if (!mayPass && !(error instanceof UnavailableError)) throw error;
      }
    }
  }

  async #watchForLoss(): Promise<void> {
    const tracker = new Tracker(this.services, this.writer.name, this.lease.signal);
    while (!this.lease.signal.aborted) {
      // Trouble that lasts also stops the renewals, which tell of it.
      const observation = await tracker.next().catch(() => undefined);
      const loss = observation && this.writer.lossIn(observation.record);
      if (loss) this.#lose(loss, observation.record);
    }
  }

  #lose(loss: string, found: LeaseRecord | undefined): void {
    // After a pause, the deadline is the cause, and the successor only its effect.
    if (this.lease.ending) return;
    const revision = found?.version ?? this.lease.revision;
    const when = found ? "as seen" : "having last been renewed";
    this.lease.end({
      kind: "deleted",
      detail: `its Lease ${loss}, ${when} at revision ${revision}`,
      revision,
    });
  }
}
