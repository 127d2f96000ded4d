import type { Clock, Timer } from "../base/clock.js";
import { mark } from "../base/coverage.js";
import { formatDuration } from "../base/duration.js";
import { messageOf } from "../base/errors.js";
import type { Ending } from "./errors.js";
import { Scope, type Signal } from "./signals.js";

/** A holder gives up before the server does, while any two clocks differ in rate by less than this. */
export const CLOCK_RATE_MARGIN = 0.05;

const RENEWALS_PER_TTL = 3;
/** Timers stand still on a suspended machine, so the wall clock is looked at this often. */
const CHECK_INTERVAL_MAX_MS = 1000;
/** A timer that is later than this is named as the likely cause of an expiry. */
const LAG_NOTABLE_MS = 250;

/** Measures by whichever clock has moved further, because a suspension stops the monotonic one. */
export class Stopwatch {
  readonly #monotonicMs: number;
  readonly #wallMs: number;

  constructor(private readonly clock: Clock) {
    this.#monotonicMs = clock.monotonicMs();
    this.#wallMs = clock.wallMs();
  }

  get elapsedMs(): number {
    return Math.max(this.clock.monotonicMs() - this.#monotonicMs, this.clock.wallMs() - this.#wallMs);
  }
}

export interface Renewal {
  /** False if the server no longer has the lease. */
  readonly alive: boolean;
  readonly revision: bigint;
}

export interface LeaseTerms {
  readonly ttlMs: number;
  /** Started no later than the grant was sent. */
  readonly sent: Stopwatch;
  readonly revision: bigint;
  /** Keeps trying until it has an answer or the signal aborts. */
  renew(signal: Signal): Promise<Renewal>;
}

/** Without a revision, it is the last at which the server confirmed the lease. */
type EndOfLease = Omit<Ending, "revision"> & Partial<Ending>;

/** The reason of a lease's signal. Users never see it: it becomes the end of a tenure or a candidacy. */
export class LeaseEndedError extends Error {
  constructor(readonly ending: Ending) {
    super(ending.detail);
  }
}

/** Renews a lease, and knows for how long the server is sure to honour it. Its end is final. */
export class Lease {
  readonly #life = new Scope();
  readonly signal: Signal = this.#life;
  readonly renewListeners = new Set<() => void>();
  #ending: Ending | undefined;
  #revision: bigint;
  /** Runs from when the last acknowledged renewal was sent: the server's count began no earlier. */
  #confirmed: Stopwatch;
  #renewing = false;
  #wakeUp: { readonly timer: Timer; readonly set: Stopwatch; readonly delayMs: number } | undefined;

  constructor(
    private readonly clock: Clock,
    private readonly terms: LeaseTerms,
  ) {
    this.#confirmed = terms.sent;
    this.#revision = terms.revision;
    this.#tick();
  }

  /** The last revision at which the server confirmed the lease. */
  get revision(): bigint {
    return this.#revision;
  }

  /** Reads the clock, and ends the lease if its time is up. */
  get remainingMs(): number {
    if (this.#ending) return 0;
    const elapsedMs = this.#confirmed.elapsedMs;
    const remainingMs = this.terms.ttlMs * (1 - CLOCK_RATE_MARGIN) - elapsedMs;
    if (remainingMs > 0) return remainingMs;
    this.#expire(elapsedMs);
    return 0;
  }

  /** Why it is over, if it is. Reads the clock. */
  get ending(): Ending | undefined {
    return this.remainingMs > 0 ? undefined : this.#ending;
  }

  /** Reads the clock, and throws `LeaseEndedError` if the lease is. */
  check(): void {
    if (this.ending) throw this.signal.reason;
  }

  /** Ends the lease over a loss that a request found, and throws `LeaseEndedError`. */
  fail(why: EndOfLease): never {
    this.end(why);
    throw this.signal.reason;
  }

  /** Stops renewing. Only the first call counts. */
  end({ kind, detail, revision = this.#revision }: EndOfLease): void {
    if (this.#ending) return;
    this.#ending = { kind, detail, revision };
    this.#wakeUp?.timer.cancel();
    this.renewListeners.clear();
    this.#life.abort(new LeaseEndedError(this.#ending));
  }

  #tick(): void {
    this.#wakeUp?.timer.cancel();
    const remainingMs = this.remainingMs;
    if (remainingMs === 0) return;
    const untilRenewalMs = this.terms.ttlMs / RENEWALS_PER_TTL - this.#confirmed.elapsedMs;
    const delayMs = Math.min(untilRenewalMs > 0 ? untilRenewalMs : remainingMs, CHECK_INTERVAL_MAX_MS);
    const timer = this.clock.after(delayMs, () => this.#tick());
    this.#wakeUp = { timer, set: new Stopwatch(this.clock), delayMs };
    if (untilRenewalMs <= 0 && !this.#renewing) this.#renew();
  }

  #renew(): void {
    this.#renewing = true;
    const sent = new Stopwatch(this.clock);
    this.terms.renew(this.signal).then(
      (renewal) => this.#answered(sent, renewal),
      (error) => {
        this.end({ kind: "expired", detail: `its lease could not be renewed: ${messageOf(error)}` });
      },
    );
  }

  #answered(sent: Stopwatch, { alive, revision }: Renewal): void {
    // An answer that comes after the deadline revives nothing, whether or not anyone saw it pass.
    if (this.ending) return;
    if (!alive) {
      mark("client: a renewal found the lease gone");
      this.end({ kind: "revoked", detail: `its lease was gone at revision ${revision}`, revision });
      return;
    }
    this.#renewing = false;
    this.#confirmed = sent;
    this.#revision = revision;
    this.#tick();
    for (const listener of this.renewListeners) listener();
  }

  #expire(elapsedMs: number): void {
    mark("client: a lease passed its deadline");
    const lagMs = this.#wakeUp ? this.#wakeUp.set.elapsedMs - this.#wakeUp.delayMs : 0;
    const cause =
      lagMs > LAG_NOTABLE_MS
        ? `this process ran ${formatDuration(lagMs)} late, so look for a blocked event loop, a pause or a clock jump`
        : "check the network and the cluster";
    const detail =
      `its lease of ${formatDuration(this.terms.ttlMs)} was last renewed ${formatDuration(elapsedMs)} ago, ` +
      `at revision ${this.#revision}; ${cause}`;
    this.end({ kind: "expired", detail });
  }
}
