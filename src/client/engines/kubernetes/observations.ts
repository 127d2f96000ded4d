// Kubernetes expires nothing. A holder's time is up once this client has seen the same version of the Lease
// for its whole duration, on the monotonic clock alone: a jump of the wall clock must not shorten that.
import type { Clock } from "../../../base/clock.js";
import type { Holder } from "../../api.js";
import type { MaybeSignal } from "../../signals.js";
import type { Leases } from "./leases.js";
import type { LeaseRecord } from "./record.js";
import { fieldsOf, textIn } from "./transport.js";

/** Forgetting a name only starts its count again. */
const NAMES_MAX = 10_000;
/** The API server's times are cut to whole seconds. */
const SERVER_PRECISION_MS = 1000;

export interface Observation {
  readonly record: LeaseRecord | undefined;
  /** Whoever the Lease names, alive or not. */
  readonly holder: Holder | undefined;
  /** When the holder's time is up, unless the Lease changes. */
  readonly lapsesAtMs: number;
  /** The read began after that, so the holder has certainly given up. */
  readonly lapsed: boolean;
  /** By the API server's own account, nobody has written for too long. Never a reason to take over. */
  readonly overdue: boolean;
}

interface FirstSeen {
  /** A store that was restored may give another renewal the same version. */
  readonly renewal: string;
  readonly sinceMs: number;
  readonly tenure: string;
  readonly firstVersion: bigint;
}

export class Observations {
  readonly #firstSeen = new Map<string, FirstSeen>();

  constructor(
    private readonly leases: Leases,
    private readonly clock: Clock,
  ) {}

  async read(name: string, signal: MaybeSignal): Promise<Observation> {
    const askedAtMs = this.clock.monotonicMs();
    const { record, date } = await this.leases.get(name, signal);
    if (!record || record.holderId === "") {
      this.#firstSeen.delete(name);
      return { record, holder: undefined, lapsesAtMs: Infinity, lapsed: false, overdue: false };
    }
    const { sinceMs, firstVersion } = this.#remember(name, record);
    const { holderId: id, claim, durationMs } = record;
    const lapsesAtMs = sinceMs + durationMs;
    return {
      record,
      holder: { id, value: claim?.value ?? "", token: claim?.token ?? firstVersion },
      lapsesAtMs,
      lapsed: askedAtMs >= lapsesAtMs,
      overdue: Date.parse(date ?? "") - writtenAtMs(record) > durationMs + SERVER_PRECISION_MS,
    };
  }

  #remember(name: string, { uid, version, holderId, spec }: LeaseRecord): FirstSeen {
    const known = this.#firstSeen.get(name);
    const tenure = JSON.stringify([uid, holderId, spec.acquireTime, spec.leaseTransitions]);
    const same = known?.tenure === tenure ? known : undefined;
    const renewal = `${version} ${spec.renewTime}`;
    const seen = {
      renewal,
      tenure,
      sinceMs: same?.renewal === renewal ? same.sinceMs : this.clock.monotonicMs(),
      firstVersion: same?.firstVersion ?? version,
    };
    this.#firstSeen.delete(name);
    this.#firstSeen.set(name, seen);
    const [oldest] = this.#firstSeen.keys();
    if (this.#firstSeen.size > NAMES_MAX && oldest !== undefined) this.#firstSeen.delete(oldest);
    return seen;
  }
}

/** The holder to show to those who only ask. */
export function leaderOf({ holder, lapsed, overdue }: Observation): Holder | undefined {
  return lapsed || overdue ? undefined : holder;
}

/** When the API server last took a write, by its clock and not the writer's. */
function writtenAtMs({ metadata: { managedFields } }: LeaseRecord): number {
  if (!Array.isArray(managedFields) || managedFields.length === 0) return Infinity;
  return Math.max(...managedFields.map((entry) => Date.parse(textIn(fieldsOf(entry).time))));
}
