import { sleep } from "../../base/clock.js";
import type { Leader } from "../../raft/leader.js";
import { TICK_MS } from "../../raft/timing.js";
import type { Context } from "../context.js";

/** A follower is caught up if it has all that was committed this long ago. */
export const LAG_MAX_TICKS = 20;
export const LAG_MAX_MS = LAG_MAX_TICKS * TICK_MS;
/** How long a survey waits for the slowest answer. */
const SURVEY_MAX_MS = 500;
const SURVEY_POLL_MS = 2;

interface Observed {
  /** Since any frame came from it, or since this leader's term began. */
  silentTicks: number;
  /** For how long it has been caught up and responsive without a break. */
  healthyTicks: number;
}

/**
 * What the present leader has itself observed of the others, from Raft's own traffic. It counts ticks, so
 * a leader that was paused has observed nothing, and it starts afresh with each term.
 */
export class Health {
  readonly #observed = new Map<bigint, Observed>();
  /** The commit index at each recent tick, oldest first. */
  #commits: number[] = [];
  #leader: Leader | undefined;
  /** Those that are quarantined or in doubt. */
  readonly #withdrawn = new Set<bigint>();

  constructor(private readonly context: Context) {}

  heard(from: bigint): void {
    const observed = this.#observed.get(from);
    if (observed) observed.silentTicks = 0;
  }

  reported(id: bigint, withdrawn: boolean): void {
    if (withdrawn) this.#withdrawn.add(id);
    else this.#withdrawn.delete(id);
  }

  tick(): void {
    const { leadership: leader, log } = this.context.raft;
    if (leader !== this.#leader) {
      this.#leader = leader;
      this.#observed.clear();
      this.#withdrawn.clear();
      this.#commits = [];
    }
    if (leader === undefined) return;
    if (this.#commits.push(log.commitIndex) > LAG_MAX_TICKS) this.#commits.shift();
    for (const id of this.#observed.keys()) if (!leader.followers.has(id)) this.#observed.delete(id);
    for (const id of leader.followers.keys()) {
      const { silentTicks = 0, healthyTicks = 0 } = this.#observed.get(id) ?? {};
      this.#observed.set(id, {
        silentTicks: silentTicks + 1,
        healthyTicks: this.healthy(id) ? healthyTicks + 1 : 0,
      });
    }
  }

  /** Responsive, caught up and not withdrawn. The leader has the first two, or it would have stepped down. */
  healthy(id: bigint): boolean {
    const { raft, id: self } = this.context;
    const leader = raft.leadership;
    if (this.#withdrawn.has(id)) return false;
    if (leader === undefined || id === self) return leader !== undefined;
    const progress = leader.followers.get(id);
    const neededIndex = (leader === this.#leader ? this.#commits[0] : undefined) ?? raft.log.commitIndex;
    return progress?.responsive === true && progress.matchIndex >= Math.max(1, neededIndex);
  }

  silentMs(id: bigint): number {
    return (this.#current(id)?.silentTicks ?? 0) * TICK_MS;
  }

  healthyMs(id: bigint): number {
    return (this.#current(id)?.healthyTicks ?? 0) * TICK_MS;
  }

  /**
   * Who is healthy and answers now; a member that has just died still looks responsive for a second.
   * Undefined unless this member leads throughout.
   */
  async survey(): Promise<ReadonlySet<bigint> | undefined> {
    const { raft, clock, id: self, wake } = this.context;
    const leader = raft.leadership;
    if (leader === undefined) return undefined;
    const round = leader.requestRound();
    wake();
    const endMs = clock.monotonicMs() + SURVEY_MAX_MS;
    const awaited = (): boolean =>
      [...leader.followers.values()].some((each) => each.responsive && each.round < round);
    while (awaited() && clock.monotonicMs() < endMs) await sleep(clock, SURVEY_POLL_MS);
    if (raft.leadership !== leader) return undefined;
    const answered = [...leader.followers].filter(
      ([id, progress]) => progress.round >= round && this.healthy(id),
    );
    return new Set([...(this.healthy(self) ? [self] : []), ...answered.map(([id]) => id)]);
  }

  #current(id: bigint): Observed | undefined {
    return this.context.raft.leadership === this.#leader ? this.#observed.get(id) : undefined;
  }
}
