import type { Log } from "./log.js";
import { type Append, NOBODY, type Send } from "./message.js";

/** Follows one leader for one term, or waits for one. */
export class Follower {
  readonly name = "follower";
  /** As the leader last measured it. */
  distanceMs = 0;
  /** This log is the leader's up to here, though perhaps not yet on disk. */
  #matchIndex = 0;
  #round = 0;
  #acknowledged = { index: 0, round: 0 };

  constructor(
    readonly term: number,
    readonly leader: bigint,
    private readonly log: Log,
    private readonly send: Send,
  ) {}

  receive({ previous, entries, commitIndex, round, distanceMs }: Append): void {
    const log = this.log;
    this.distanceMs = distanceMs;
    if (previous.index >= log.base.index) {
      if (!log.holds(previous)) {
        const hint = log.positionAt(Math.max(log.base.index, log.lastPossibleMatch(previous)));
        this.send(this.leader, {
          type: "appendRefusal",
          term: this.term,
          round,
          index: previous.index,
          hint,
        });
        return;
      }
      log.merge(entries);
      this.#matchIndex = Math.max(this.#matchIndex, previous.index + entries.length);
      // Entries past the match may be an earlier leader's, whatever this one has committed.
      log.commit(Math.min(commitIndex, this.#matchIndex));
    }
    this.#round = Math.max(this.#round, round);
  }

  /** Answers a new round at once and new entries once they are on disk, so contact never waits for a disk. */
  flush(termStored: boolean): void {
    if (this.leader === NOBODY) return;
    // What is committed is in the leader's log too.
    const heldIndex = Math.min(Math.max(this.#matchIndex, this.log.commitIndex), this.log.durableIndex);
    // Until the term is on disk, a crash could let an earlier leader replace what was promised.
    const index = termStored ? heldIndex : 0;
    if (index === this.#acknowledged.index && this.#round === this.#acknowledged.round) return;
    this.#acknowledged = { index, round: this.#round };
    this.send(this.leader, { type: "appendAck", term: this.term, index, round: this.#round });
  }
}
