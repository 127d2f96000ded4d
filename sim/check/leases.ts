import { STEP_MAX_MS } from "../../src/member/leases/lease-clock.js";
import type { Lease, State } from "../../src/state/state.js";
import type { Run } from "../machine.js";
import { type Observer, wrap } from "../observer.js";
import { seconds } from "../timeline.js";
import type { World } from "../world.js";
import type { Committed } from "./ledger.js";

/** Rounding in floating point. */
const EPSILON_MS = 0.01;

/**
 * No lease expires early. A member counts from when it applies a grant or renewal, which is never before
 * that is committed, so the TTL must have passed since then on the fastest clock in the world. A renewal
 * that is acknowledged promises as much from when it was asked for, whether or not it reached the log.
 */
export class EarlyExpiryChecker implements Observer {
  readonly #promised = new Map<bigint, { readonly fromMs: number; readonly ttlMs: number }>();
  readonly #expiredAtMs = new Map<bigint, number>();
  #live = new Set<bigint>();

  constructor(private readonly world: World) {
    world.ledger.listeners.push((committed) => this.#follow(committed));
  }

  started(run: Run): void {
    wrap(run.member, "renew", async (proceed, id) => {
      const askedAtMs = this.world.time.nowMs;
      const ttlSeconds = await proceed();
      if (ttlSeconds > 0 && !this.world.divergence.wrong(run)) this.#promise(id, askedAtMs, ttlSeconds);
      return ttlSeconds;
    });
  }

  /** No member may end the lease before then. */
  safeUntilMs(id: bigint): number {
    const promised = this.#promised.get(id);
    return promised ? promised.fromMs + promised.ttlMs / this.world.fastestClockRate + EPSILON_MS : 0;
  }

  #follow({ entry, operation }: Committed): void {
    const { ledger, time } = this.world;
    const before = this.#live;
    this.#live = new Set();
    for (const { id, renewedIndex, ttlSeconds } of ledger.state.leases()) {
      this.#live.add(id);
      if (renewedIndex !== entry.index) continue;
      this.#expiredAtMs.delete(id);
      this.#promise(id, time.nowMs, ttlSeconds);
    }
    for (const id of before) {
      if (this.#live.has(id) || operation?.case === "revokeLease") continue;
      this.#expiredAtMs.set(id, time.nowMs);
      this.#check(id);
    }
  }

  #promise(id: bigint, fromMs: number, ttlSeconds: number): void {
    if (fromMs >= (this.#promised.get(id)?.fromMs ?? 0))
      this.#promised.set(id, { fromMs, ttlMs: ttlSeconds * 1000 });
    this.#check(id);
  }

  #check(id: bigint): void {
    const [promised, expiredAtMs] = [this.#promised.get(id), this.#expiredAtMs.get(id)];
    if (promised === undefined || expiredAtMs === undefined) return;
    const { fromMs, ttlMs } = promised;
    if ((expiredAtMs - fromMs) * this.world.fastestClockRate + EPSILON_MS >= ttlMs) return;
    this.world.fail(
      "no early expiry",
      `lease ${id.toString(16)} of ${seconds(ttlMs)} was renewed at ${seconds(fromMs)} and expired at ${seconds(expiredAtMs)}`,
    );
  }
}

/** What one member has counted of one lease. */
interface Count {
  readonly lease: Lease;
  readonly deadlineMs: number;
  /** Once its time is up at a leader: the step that is due, and the entry to apply before the next. */
  overdue?: { readonly term: number; readonly step: number; readonly index: number } | undefined;
}

interface Counts {
  /** How long this member has known a leader, by its own clock, as of `atMs`. */
  ledMs: number;
  atMs: number;
  led: boolean;
  state?: State;
  appliedIndex: number;
  byLease: Map<bigint, Count>;
}

/** A leader applies what it has in flight, gives its verdict at the next tick, and applies that. */
const STEPS_TO_EXPIRE = 3;

/**
 * No lease outstays its time. A member may count only while it runs, knows a leader and is not in doubt, and after a restart or a
 * snapshot may begin again from the TTL or the last logged remainder. Nothing else, and no election,
 * excuses it. The bound is in the leader's own steps, so it holds under any fault and needs no slack.
 */
export class LateExpiryChecker implements Observer {
  readonly #counts = new WeakMap<Run, Counts>();

  constructor(private readonly world: World) {}

  turned(run: Run): void {
    const { state, raft } = run.member;
    const counts = this.#advance(run);
    counts.led = raft.leader !== 0n && !run.member.inDoubt;
    if (counts.state === state && counts.appliedIndex === raft.log.appliedIndex) return;
    const before = counts.state === state ? counts.byLease : undefined;
    Object.assign(counts, { state, appliedIndex: raft.log.appliedIndex, byLease: new Map() });
    for (const lease of state.leases()) {
      const known = before?.get(lease.id);
      const deadlineMs = counts.ledMs + (lease.remainingMs || lease.ttlSeconds * 1000);
      const kept = known?.lease.renewedIndex === lease.renewedIndex && known.deadlineMs <= deadlineMs;
      counts.byLease.set(lease.id, kept ? known : { lease, deadlineMs });
    }
  }

  ticked(run: Run): void {
    const { leadership, log, term } = run.member.raft;
    const { ledMs, byLease } = this.#advance(run);
    // A wrong state's verdicts may be void, and a member that waits for its repair gives none.
    const unfit = run.member.withdrawn || this.world.divergence.wrong(run);
    for (const count of byLease.values()) {
      if (!leadership || leadership.handingOver || unfit || ledMs < count.deadlineMs + EPSILON_MS)
        count.overdue = undefined;
      else if (count.overdue?.term !== term) count.overdue = { term, step: 0, index: log.lastIndex };
      else if (log.appliedIndex >= count.overdue.index) {
        count.overdue = { term, step: count.overdue.step + 1, index: log.lastIndex };
        if (count.overdue.step < STEPS_TO_EXPIRE) continue;
        const late = seconds(ledMs - count.deadlineMs);
        this.world.fail(
          "no late expiry",
          `lease ${count.lease.id.toString(16)} ran out ${late} ago at ${run.machine.name}, which leads and commits`,
        );
      }
    }
  }

  #advance(run: Run): Counts {
    const atMs = run.clock.monotonicMs();
    const counts = this.#counts.get(run) ?? {
      ledMs: 0,
      atMs,
      led: false,
      appliedIndex: 0,
      byLease: new Map(),
    };
    this.#counts.set(run, counts);
    if (counts.led) counts.ledMs += Math.min(atMs - counts.atMs, STEP_MAX_MS);
    counts.atMs = atMs;
    return counts;
  }
}
