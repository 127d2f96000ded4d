import { formatDuration } from "../base/duration.js";
import { hex } from "../base/hex.js";
import { NOBODY } from "../raft/message.js";
import type { Context } from "./context.js";
import type { EventRecorder } from "./timeline/recorder.js";

/** A failover that is quicker than this ends no client's stream. */
export const LEADERLESS_GRACE_MS = 500;

/** Notices changes of leader: logs each once, and says when there has been none for too long. */
export class LeaderWatch {
  /** How many leaders this member has seen since it started. */
  changes = 0;
  leaderless = false;
  readonly #listeners = new Set<() => void>();
  #known = { leader: NOBODY, term: 0 };
  #lostAtMs: number;
  /** Who led last, and the first sign that it no longer did. Later causes only say how the election went. */
  #loss: { readonly leader: string; readonly cause: string } | undefined;

  constructor(
    private readonly context: Context,
    private readonly events: EventRecorder,
  ) {
    this.#lostAtMs = context.clock.monotonicMs();
  }

  onLeaderless(listener: () => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  update(): void {
    const { raft, clock, logger } = this.context;
    const { leader, term, cause } = raft;
    const known = this.#known;
    if (leader === NOBODY && known.leader !== NOBODY) {
      this.#known = { leader, term };
      this.#lostAtMs = clock.monotonicMs();
      this.#loss = { leader: this.#nameOf(known.leader), cause };
      logger.warn({ was: this.#nameOf(known.leader), term, cause }, "has no leader");
    } else if (leader !== NOBODY && (leader !== known.leader || term !== known.term)) {
      this.#known = { leader, term };
      this.changes++;
      logger.info({ leader: this.#nameOf(leader), term }, raft.leadership ? "leads" : "follows a leader");
      if (raft.leadership) this.#recordWin(term);
    }

    // A member whose disk hangs applies nothing, so to its clients it is as good as leaderless.
    const wasLeaderless = this.leaderless;
    this.leaderless =
      raft.diskStalled || (leader === NOBODY && clock.monotonicMs() - this.#lostAtMs >= LEADERLESS_GRACE_MS);
    if (this.leaderless && !wasLeaderless) for (const listener of [...this.#listeners]) listener();
  }

  #recordWin(term: number): void {
    const { clock } = this.context;
    const loss = this.#loss;
    const gap = formatDuration(clock.monotonicMs() - this.#lostAtMs);
    const reason = loss
      ? `${loss.cause} (${loss.leader} led before, and the election took ${gap})`
      : "it had started, and found no leader";
    this.events.record("leader", `leads the cluster in term ${term}`, reason);
  }

  #nameOf(id: bigint): string {
    const { members } = this.context.raft.membership.configuration;
    return members.find((member) => member.id === id)?.name ?? hex(id);
  }
}
