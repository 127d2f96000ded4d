// Keeps a Lease that was won: renews it, and ends the tenure as soon as it is seen to be lost.
import { present } from "../../../base/assert.js";
import { Backoff } from "../../backoff.js";
import type { Win } from "../../engine.js";
import { RequestError, UnavailableError } from "../../errors.js";
import { Lease, type Renewal, Stopwatch } from "../../lease.js";
import type { Signal } from "../../signals.js";
import type { Claim } from "./claim.js";
import { NO_STORE } from "./no-store.js";
import type { Parts } from "./parts.js";
import type { LeaseRecord } from "./record.js";
import { Tracker } from "./tracker.js";

const PAUSE_AFTER_REFUSAL = { firstMs: 250, maxMs: 500 };
/** A renewal that the server has put off for too long is tried once more, this long before the deadline. */
const LAST_TRY_MS = 1000;

/** Makes a win of an acquired Lease, once its token is written there for followers to read. */
export async function confirm(parts: Parts, claim: Claim, signal: Signal): Promise<Win | undefined> {
  const sent = new Stopwatch(parts.clock);
  const { record, loss } = await claim.renew(signal);
  return record && !loss ? new Holding(parts, claim, record, sent) : undefined;
}

class Holding implements Win {
  readonly key: string;
  readonly token: bigint;
  readonly lease: Lease;
  readonly store = NO_STORE;

  constructor(
    private readonly parts: Parts,
    private readonly claim: Claim,
    record: LeaseRecord,
    sent: Stopwatch,
  ) {
    this.key = `${parts.leases.namespace}/${claim.name}`;
    this.token = present(record.claim, "a renewed Lease bears its claim").token;
    const renew = (signal: Signal): Promise<Renewal> => this.#renew(signal);
    this.lease = new Lease(parts.clock, { ttlMs: claim.ttlMs, sent, revision: record.version, renew });
    void this.#guard();
  }

  release(): Promise<void> {
    return this.claim.release(this.lease.ending?.kind === "deleted");
  }

  async #renew(signal: Signal): Promise<Renewal> {
    const backoff = new Backoff(this.parts, PAUSE_AFTER_REFUSAL);
    const dueMs = this.parts.clock.monotonicMs() + this.lease.remainingMs - LAST_TRY_MS;
    for (; ; await backoff.pause(signal)) {
      try {
        const { record, loss } = await this.claim.renew(signal, dueMs);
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

  async #guard(): Promise<void> {
    const tracker = new Tracker(this.parts, this.claim.name, this.lease.signal);
    while (!this.lease.signal.aborted) {
      // Trouble that lasts also stops the renewals, which tell of it.
      const sighting = await tracker.next().catch(() => undefined);
      const loss = sighting && this.claim.lossIn(sighting.record);
      if (loss) this.#lose(loss, sighting.record);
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
