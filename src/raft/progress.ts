import { mark } from "../base/coverage.js";
import type { Entry } from "./durable.js";
import type { Log } from "./log.js";
import type { AppendAck, AppendRefusal } from "./message.js";
import { RoundTrip } from "./round-trip.js";
import { ELECTION_MAX_TICKS } from "./timing.js";

/** One append carries about this much. */
export const APPEND_MAX_BYTES = 1024 * 1024;
/** Sent to one follower and not yet on its disk. */
export const IN_FLIGHT_MAX_BYTES = 8 * 1024 * 1024;
/** More for each millisecond of its round trip, as that much is only travelling. */
const IN_FLIGHT_BYTES_PER_MS = 40 * 1024;

/**
 * - probe: looking for where the logs agree, one append at a time.
 * - pipeline: they agree, so entries are sent without waiting.
 * - snapshot: what the follower needs has left the leader's memory.
 */
export type Flow = "probe" | "pipeline" | "snapshot";

/** What may be read of a follower's progress from outside Raft. */
export type ProgressView = Readonly<
  Pick<Progress, "flow" | "matchIndex" | "round" | "silentTicks" | "responsive">
>;

/** What a leader knows of one follower, and so what to send it next. */
export class Progress {
  flow: Flow = "probe";
  /** The follower has the leader's log on disk up to here. It falls only when the follower is `lost`. */
  matchIndex = 0;
  /** The next append follows this index. */
  sentIndex: number;
  sentCommitIndex = 0;
  /** A client of the follower waits until it hears that this index is committed. */
  awaitedIndex = 0;
  /** The latest round that it has answered. Never falls, and is never past the leader's. */
  round = 0;
  silentTicks = 0;
  /** It has just refused entries that it once acknowledged: its data directory is not what it was. */
  lost = false;
  readonly roundTrip = new RoundTrip();
  #probeSent = false;
  /** The most that it ever acknowledged. The same as `matchIndex`, unless it is lost. */
  #promisedIndex = 0;
  /** The leader's round when that last rose. A refusal from a later round is not a late one. */
  #promisedInRound = 0;

  constructor(private readonly log: Log) {
    this.sentIndex = log.lastIndex;
  }

  get responsive(): boolean {
    return this.silentTicks < ELECTION_MAX_TICKS;
  }

  /** Ends the timing of a round that has been answered, and begins that of a new one, if there is one. */
  timeRounds(newRound: number | undefined, nowMs: number): void {
    this.roundTrip.answered(this.round, nowMs);
    if (newRound !== undefined) this.roundTrip.sent(newRound, this.#bytesThrough(this.log.lastIndex), nowMs);
  }

  /** The next batch that flow control allows, and the index that it follows. */
  takeBatch(throughIndex: number): { afterIndex: number; entries: Entry[] } {
    const log = this.log;
    if (this.sentIndex < log.base.index) this.flow = "snapshot";
    if (this.flow === "snapshot") return { afterIndex: log.base.index, entries: [] };

    const afterIndex = this.sentIndex;
    const maxBytes = IN_FLIGHT_MAX_BYTES + IN_FLIGHT_BYTES_PER_MS * (this.roundTrip.ms ?? 0);
    const blocked = this.flow === "probe" ? this.#probeSent : this.#bytesThrough(afterIndex) >= maxBytes;
    const entries = blocked ? [] : log.checkedAfter(afterIndex, APPEND_MAX_BYTES, throughIndex);
    if (this.flow === "pipeline") this.sentIndex += entries.length;
    else this.#probeSent = true;
    return { afterIndex, entries };
  }

  acknowledged({ index, round }: AppendAck, leaderRound: number): void {
    if (index > this.#promisedIndex) {
      this.#promisedIndex = index;
      this.#promisedInRound = leaderRound;
    }
    this.#heard(round);
    this.matchIndex = Math.max(this.matchIndex, index);
    const neededIndex = this.flow === "snapshot" ? this.log.base.index : this.sentIndex;
    if (index < neededIndex) return;
    this.flow = "pipeline";
    this.sentIndex = this.matchIndex;
  }

  refused({ index, round, hint }: AppendRefusal): void {
    if (hint.index < this.#promisedIndex && round > this.#promisedInRound) {
      mark("raft: follower lost acknowledged entries");
      this.lost = true;
      this.matchIndex = 0;
      return;
    }
    this.#heard(round);
    const late = hint.index < this.#promisedIndex || (this.flow === "probe" && index !== this.sentIndex);
    if (late || this.flow === "snapshot") return;
    mark("raft: append refused");
    this.flow = "probe";
    this.#probeSent = false;
    this.sentIndex = Math.max(this.matchIndex, this.log.lastPossibleMatch(hint));
  }

  /** Of the entries up to that index that the follower has not acknowledged. */
  #bytesThrough(index: number): number {
    return this.log.bytesBetween(Math.max(this.matchIndex, this.log.base.index), index);
  }

  #heard(round: number): void {
    this.silentTicks = 0;
    this.round = Math.max(this.round, round);
  }
}
