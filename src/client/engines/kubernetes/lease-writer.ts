// The writes of one tenure. Each is conditional on the version last seen, and after a conflict the nonce
// in the Lease says whether it is still ours.

import { Backoff } from "../../../base/backoff.js";
import { mark } from "../../../base/coverage.js";
import type { ClaimRequest } from "../../engine.js";
import { RequestError } from "../../errors.js";
import { pause } from "../../runtime.js";
import { type MaybeSignal, scoped } from "../../signals.js";
import { held, type LeaseRecord, microTime, type Terms, vacant } from "./record.js";
import type { Services } from "./services.js";

/** Three renewals must fit, each in a second of its own: see `#renewTime`. */
const DURATION_MIN_SECONDS = 3;
const CONFLICTS_MAX = 10;
const PAUSE_AFTER_CONFLICT = { firstMs: 5, maxMs: 500 };

export class LeaseWriter {
  readonly name: string;
  readonly ttlMs: number;
  readonly #terms: Terms;
  /** As this writer last wrote it. */
  #written: LeaseRecord | undefined;
  #renewedAtMs = 0;

  constructor(
    private readonly services: Services,
    { name, id, value }: ClaimRequest,
    ttlMs: number,
  ) {
    const seconds = Math.max(DURATION_MIN_SECONDS, Math.ceil(ttlMs / 1000));
    const nonce = [0, 1, 2].map(() => Math.floor(services.random() * 2 ** 32).toString(36)).join("-");
    this.name = name;
    this.ttlMs = seconds * 1000;
    this.#terms = { id, value, nonce, acquireTime: microTime(services.clock.wallMs()), seconds };
  }

  /** Takes the Lease from the state in which it was seen. Resolves to whether that worked. */
  async acquire(seen: LeaseRecord | undefined): Promise<boolean> {
    const { leases } = this.services;
    const written = await leases.write(this.name, held(seen, this.#terms, this.#renewTime()), undefined);
    const record = written ?? (await leases.get(this.name, undefined)).record;
    if (!written && !this.#owns(record)) return false;
    if (!written) mark("kubernetes: an acquiring write had worked unheard");
    this.#written = record;
    // Every further attempt would be changed in the same way.
    if (written && this.lossIn(written)) {
      throw new RequestError(
        `Kubernetes did not store the Lease ${this.name} as it was sent; look for an admission webhook or ` +
          "policy that changes its annotations, holder or duration",
      );
    }
    return true;
  }

  /** Resolves to what it wrote, or to what it found instead. The first renewal notes the token. */
  async renew(
    signal: MaybeSignal,
    dueMs?: number,
  ): Promise<{ record: LeaseRecord | undefined; loss: string | undefined }> {
    const { leases } = this.services;
    const backoff = new Backoff(PAUSE_AFTER_CONFLICT);
    for (let record = this.#written; ; record = (await leases.get(this.name, signal, dueMs)).record) {
      const loss = this.lossIn(record);
      if (loss) return { record, loss };
      const draft = held(record, this.#terms, this.#renewTime(), record?.claim?.token);
      const written = await leases.write(this.name, draft, signal, dueMs);
      if (written) {
        const changed = this.lossIn(written);
        if (!changed) this.#written = written;
        return { record: written, loss: changed };
      }
      await scoped([signal], (scope) => pause(this.services, backoff.next(), scope));
    }
  }

  /** What has happened to the Lease, if this writer can no longer count on it. */
  lossIn(record: LeaseRecord | undefined): string | undefined {
    if (!record || record.uid !== this.#written?.uid) return "was deleted";
    if (record.holderId === "") return "was cleared";
    if (!this.#owns(record)) return `was overwritten, and now names ${JSON.stringify(record.holderId)}`;
    // client-go would take over by the shorter time.
    if (!(Number(record.spec.leaseDurationSeconds) >= this.#terms.seconds)) return "had its duration cut";
    return undefined;
  }

  /** With `remake`, a deleted Lease is put back vacant, which tells waiters that this holder has stopped. */
  async vacate(remake = false): Promise<void> {
    const { leases } = this.services;
    let record = this.#written;
    for (let conflicts = 0; conflicts < CONFLICTS_MAX; conflicts++) {
      if (record && (await leases.write(this.name, vacant(record), undefined))) return;
      ({ record } = await leases.get(this.name, undefined));
      if (!record && remake) await leases.write(this.name, vacant(undefined), undefined);
      if (!this.#owns(record)) return;
    }
  }

  #owns(record: LeaseRecord | undefined): boolean {
    return record?.claim?.nonce === this.#terms.nonce;
  }

  /** client-go compares times in whole seconds, and would not notice a renewal within the same one. */
  #renewTime(): string {
    const nextSecondMs = (Math.floor(this.#renewedAtMs / 1000) + 1) * 1000;
    this.#renewedAtMs = Math.max(this.services.clock.wallMs(), nextSecondMs);
    return microTime(this.#renewedAtMs);
  }
}
