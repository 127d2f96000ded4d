import { NOBODY } from "../raft/message.js";
import type { Context } from "./context.js";
import { hex } from "./peer/founders.js";

/** A failover that is quicker than this ends no client's stream. */
export const LEADERLESS_GRACE_MS = 500;

/** Notices changes of leader: logs each once, and says when there has been none for too long. */
export class LeaderWatch {
  /** How many leaders this member has seen since it started. */
  changes = 0;
  leaderless = false;
  readonly #context: Context;
  readonly #listeners = new Set<() => void>();
  #known = { leader: NOBODY, term: 0 };
  #lostAtMs: number;

  constructor(context: Context) {
    this.#context = context;
    this.#lostAtMs = context.clock.monotonicMs();
  }

  onLeaderless(listener: () => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  update(): void {
    const { raft, clock, logger } = this.#context;
    const { leader, term, cause } = raft;
    const known = this.#known;
    if (leader === NOBODY && known.leader !== NOBODY) {
      this.#known = { leader, term };
      this.#lostAtMs = clock.monotonicMs();
      logger.warn({ was: this.#nameOf(known.leader), term, cause }, "has no leader");
    } else if (leader !== NOBODY && (leader !== known.leader || term !== known.term)) {
      this.#known = { leader, term };
      this.changes++;
      logger.info({ leader: this.#nameOf(leader), term }, raft.leadership ? "leads" : "follows a leader");
    }

    // A member whose disk hangs applies nothing, so to its clients it is as good as leaderless.
    const wasLeaderless = this.leaderless;
    this.leaderless =
      raft.diskStalled || (leader === NOBODY && clock.monotonicMs() - this.#lostAtMs >= LEADERLESS_GRACE_MS);
    if (this.leaderless && !wasLeaderless) for (const listener of [...this.#listeners]) listener();
  }

  #nameOf(id: bigint): string {
    const { members } = this.#context.raft.membership.configuration;
    return members.find((member) => member.id === id)?.name ?? hex(id);
  }
}
