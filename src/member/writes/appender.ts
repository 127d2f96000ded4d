import type { Clock } from "../../base/clock.js";
import { mark } from "../../base/coverage.js";
import type { Raft } from "../../raft/raft.js";
import { stamped, stampOf } from "../timeline/stamp.js";
import type { RevisionJump } from "./revision-jump.js";

/** Each start of a member is a new origin. A term that has seen this many is ended, to forget them. */
const ORIGINS_MAX = 10_000;

export interface NumberedCommand {
  readonly sequence: bigint;
  readonly command: Uint8Array;
}

/**
 * The leader's side of proposing. It appends an origin's commands only in the term that they were sent
 * for and only in rising sequence, so none is appended twice and the origin can tell which were lost.
 */
export class Appender {
  readonly #lastSequence = new Map<bigint, bigint>();
  #term = 0;
  /** The time in the last command that was given one. It holds for those that follow. */
  #stampMs = 0;

  constructor(
    private readonly raft: Raft,
    private readonly clock: Clock,
    private readonly jump: RevisionJump,
  ) {}

  accept(term: number, origin: bigint, offers: readonly NumberedCommand[]): void {
    const leader = this.raft.leadership;
    if (leader?.term !== term || !this.jump.propose(leader)) return;
    if (this.#term !== term) this.#lastSequence.clear();
    this.#term = term;
    const timeMs = stampOf(this.clock);

    let last = this.#lastSequence.get(origin) ?? 0n;
    for (const { sequence, command } of offers) {
      if (sequence <= last) mark("proposals: repeat ignored");
      else if (leader.propose(timeMs === this.#stampMs ? command : stamped(command, timeMs))) {
        last = sequence;
        this.#stampMs = timeMs;
      }
    }
    this.#lastSequence.set(origin, last);
    if (this.#lastSequence.size > ORIGINS_MAX) this.raft.stepDown("peers restarted too often in this term");
  }
}
