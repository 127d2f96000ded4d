import type { Operation } from "../../../state/operation.js";
import type { Applier } from "../../applier.js";
import type { Context } from "../../context.js";
import type { RepeatedWarnings } from "../../peers/warnings.js";
import { quotaWarning } from "../../status.js";

/** No member sees what the others have in flight, so together they can pass a limit by this, and a write each. */
const IN_FLIGHT_SHARE = 0.02;
/** At a distance, the same pace keeps more in flight. */
const IN_FLIGHT_SHARE_PER_MS = 0.0001;

/** Whether the store has room for a write that adds to it. */
export class Room {
  /** Of such writes in flight. */
  #promisedBytes = 0;
  #promisedLeases = 0;

  constructor(
    private readonly context: Context,
    private readonly applier: Applier,
    private readonly warnings: RepeatedWarnings,
  ) {}

  /**
   * Each member has only its share of what is left in flight, and then waits to see what came of that. So no
   * write is refused for the sake of one that turns out to add nothing.
   */
  get spokenFor(): boolean {
    if (this.#promisedBytes === 0) return false;
    const { context, applier } = this;
    const { quotaBytes, leasesMax } = context.settings;
    const members = context.raft.membership.peers.length + 1;
    const share = IN_FLIGHT_SHARE + IN_FLIGHT_SHARE_PER_MS * context.raft.distanceMs;
    const inFlightMax = (limit: number, used: number): number => Math.min(limit - used, limit * share);
    return (
      members * this.#promisedBytes >= inFlightMax(quotaBytes, applier.state.liveBytes) ||
      (this.#promisedLeases > 0 && members * this.#promisedLeases >= inFlightMax(leasesMax, this.#leases))
    );
  }

  lacks(operation: Operation): "no-space" | "too-many-leases" | undefined {
    const { context, applier, warnings } = this;
    if (applier.state.liveBytes >= context.settings.quotaBytes) {
      warnings.add(quotaWarning(context.settings));
      return "no-space";
    }
    return addsLease(operation) && this.#leases >= context.settings.leasesMax ? "too-many-leases" : undefined;
  }

  promise(operation: Operation, bytes: number, change: 1 | -1): void {
    this.#promisedBytes += change * bytes;
    if (addsLease(operation)) this.#promisedLeases += change;
  }

  get #leases(): number {
    const { leaseClock, state } = this.applier;
    return leaseClock.size + state.consul.tables.sessions.size;
  }
}

function addsLease({ case: kind, value }: Operation): boolean {
  return kind === "grantLease" || (kind === "consul" && value.change.case === "createSession");
}
