import { BTree } from "../../base/btree.js";
import type { Clock } from "../../base/clock.js";

/** A longer gap between readings means that this member was frozen, which is an outage too. */
export const STEP_MAX_MS = 1000;

interface Timing {
  readonly id: bigint;
  readonly deadlineMs: number;
  /** The deadline, or sooner the time to log what remains. */
  readonly dueMs: number;
}

/**
 * When each lease runs out, by this member's own monotonic clock. It counts from when the member applied
 * the grant or renewal, which is never before the client sent it. So every member always holds a safe
 * deadline, and a new leader need not reset any.
 */
export class LeaseClock {
  readonly #timings = new Map<bigint, Timing>();
  readonly #byDue = new BTree<Timing, undefined>(
    undefined,
    (a, b) => a.dueMs - b.dueMs || Number(a.id - b.id),
  );
  #running = true;
  #elapsedMs = 0;
  #readAtMs: number;

  constructor(
    private readonly clock: Clock,
    private readonly noteAfterMs: number,
  ) {
    this.#readAtMs = clock.monotonicMs();
  }

  get size(): number {
    return this.#timings.size;
  }

  /** Each tick is a reading, so that two freezes with one between them count as two. */
  tick(): void {
    this.#nowMs();
  }

  /** It stands still while no leader is known: nobody can renew then, and an outage must not expire all. */
  setRunning(running: boolean): void {
    this.#nowMs();
    this.#running = running;
  }

  start(id: bigint, durationMs: number): void {
    this.forget(id);
    const nowMs = this.#nowMs();
    const timing = {
      id,
      deadlineMs: nowMs + durationMs,
      dueMs: nowMs + Math.min(durationMs, this.noteAfterMs),
    };
    this.#timings.set(id, timing);
    this.#byDue.set(timing, undefined);
  }

  /** Takes a leader's logged reading. It and this member's own are both safe, so the shorter stands. */
  limit(id: bigint, remainingMs: number): void {
    this.start(id, Math.min(remainingMs, this.remainingMs(id) ?? remainingMs));
  }

  forget(id: bigint): void {
    const timing = this.#timings.get(id);
    if (timing === undefined) return;
    this.#timings.delete(id);
    this.#byDue.delete(timing);
  }

  clear(): void {
    this.#timings.clear();
    this.#byDue.clear();
  }

  remainingMs(id: bigint): number | undefined {
    const timing = this.#timings.get(id);
    return timing && Math.max(0, timing.deadlineMs - this.#nowMs());
  }

  /** The leases to end, or to log the remaining time of, longest overdue first. */
  due(countMax: number): bigint[] {
    const nowMs = this.#nowMs();
    const due: bigint[] = [];
    for (const { id, dueMs } of this.#byDue.keys()) {
      if (dueMs > nowMs || due.length === countMax) break;
      due.push(id);
    }
    return due;
  }

  #nowMs(): number {
    const atMs = this.clock.monotonicMs();
    if (this.#running) this.#elapsedMs += Math.min(atMs - this.#readAtMs, STEP_MAX_MS);
    this.#readAtMs = atMs;
    return this.#elapsedMs;
  }
}
