// Waits until a Lease may be taken, and takes it. There is no queue: the first write wins.
import { assert } from "../../../base/assert.js";
import { Backoff } from "../../../base/backoff.js";
import { mark } from "../../../base/coverage.js";
import type { AcquireOptions, Claim, ClaimRequest, Grant, GrantRequest, HeldClaim } from "../../engine.js";
import { UnsupportedError } from "../../errors.js";
import { pause } from "../../runtime.js";
import { type Signal, unlessAborted } from "../../signals.js";
import { confirm } from "./held-lease.js";
import { LeaseWriter } from "./lease-writer.js";
import type { LeaseRecord } from "./record.js";
import type { Services } from "./services.js";
import { Tracker } from "./tracker.js";

const PAUSE_AFTER_RACE = { firstMs: 10, maxMs: 200 };

/** A Lease object is a lease and its one claim together, so nothing is sent before the claim is acquired. */
export function grant(services: Services, { ttlMs }: GrantRequest): Grant {
  let only: KubernetesClaim | undefined;
  return {
    claim(request) {
      assert(only === undefined, "a Lease carries one claim");
      only = new KubernetesClaim(services, request, ttlMs);
      return only;
    },
    revoke: async () => only?.undo?.(),
  };
}

class KubernetesClaim implements Claim {
  readonly key: string;
  /** Set once the Lease may name this claim. */
  undo: (() => Promise<void>) | undefined;
  #replaceStale = false;

  constructor(
    private readonly services: Services,
    private readonly request: ClaimRequest,
    private readonly ttlMs: number,
  ) {
    this.key = `${services.leases.namespace}/${request.name}`;
  }

  /** The write that acquires the Lease does the evicting. */
  async evictStale(): Promise<void> {
    this.#replaceStale = true;
  }

  async acquire({ wait, onWait, signal }: AcquireOptions): Promise<HeldClaim | undefined> {
    const { services } = this;
    const { name, id } = this.request;
    const tracker = new Tracker(services, name, signal);
    const afterRace = new Backoff(PAUSE_AFTER_RACE);
    /** The Lease as it last was while someone held it. */
    let awaited: LeaseRecord | undefined;
    let vanishedUntilMs: number | undefined;
    for (let replaceStale = this.#replaceStale; ; replaceStale = false) {
      const { record, holder, lapsed, overdue } = await tracker.next(vanishedUntilMs);
      if (record?.spec.strategy) throw coordinated(name);
      if (!record && awaited) {
        // Deleting a Lease does not stop its holder, who may have renewed it a moment before.
        mark("kubernetes: a waiter outwaits the holder of a deleted Lease");
        vanishedUntilMs ??= services.clock.monotonicMs() + awaited.durationMs;
        if (services.clock.monotonicMs() < vanishedUntilMs) continue;
      }
      vanishedUntilMs = undefined;
      if (holder && !lapsed && !(replaceStale && holder.id === id)) {
        // Were it to give up on a holder that seems dead, a process that tries once would never get in.
        if (!wait && !overdue) return undefined;
        awaited = record;
        onWait?.(holder);
        continue;
      }
      const held = await this.#take(record, signal);
      if (held) return held;
      await pause(services, afterRace.next(), signal);
      tracker.hurry();
    }
  }

  async #take(seen: LeaseRecord | undefined, signal: Signal): Promise<HeldClaim | undefined> {
    signal.throwIfAborted();
    const writer = new LeaseWriter(this.services, this.request, this.ttlMs);
    // The signal does not cut the write short, so that its outcome is learnt and can be undone.
    const acquiring = writer.acquire(seen);
    const vacate = (): Promise<void> => writer.vacate();
    this.undo = () => acquiring.then(vacate, vacate);
    const acquired = await unlessAborted(signal, acquiring);
    const held = acquired ? await confirm(this.services, writer, signal) : undefined;
    this.undo = held && (() => writer.vacate(held.lease.ending?.kind === "deleted"));
    return held;
  }
}

function coordinated(name: string): Error {
  return new UnsupportedError(
    `the Lease ${name} has a spec.strategy, so the API server picks its holder; coordinated leader ` +
      "election is not supported, so use another name",
  );
}
