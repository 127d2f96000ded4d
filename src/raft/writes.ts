import { assert } from "../base/assert.js";
import type { Vote, Write } from "./durable.js";
import type { Log } from "./log.js";
import { DISK_STALL_TICKS } from "./timing.js";

/** One write is in flight at a time. What gathers meanwhile is the next one: that is the group commit. */
export class Writes {
  #durableVote: Vote;
  #inFlight: { readonly vote: Vote; ticks: number } | undefined;

  constructor(
    private readonly log: Log,
    durableVote: Vote,
  ) {
    this.#durableVote = durableVote;
  }

  /** A vote is replaced whole on each change, so identity tells whether it is the one on disk. */
  get durableVote(): Vote {
    return this.#durableVote;
  }

  get stalled(): boolean {
    return (this.#inFlight?.ticks ?? 0) >= DISK_STALL_TICKS;
  }

  tick(): void {
    if (this.#inFlight) this.#inFlight.ticks++;
  }

  /** Takes the present vote. */
  take(vote: Vote): Write | undefined {
    const voteChanged = vote !== this.#durableVote;
    if (this.#inFlight || !(voteChanged || this.log.hasUnwritten)) return undefined;
    this.#inFlight = { vote, ticks: 0 };
    const write = this.log.takeUnwritten();
    return voteChanged ? { ...write, vote } : write;
  }

  done(): void {
    assert(this.#inFlight, "a write ends after it began");
    this.#durableVote = this.#inFlight.vote;
    this.#inFlight = undefined;
    this.log.writeDone();
  }
}
