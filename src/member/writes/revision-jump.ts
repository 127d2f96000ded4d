import { mark } from "../../base/coverage.js";
import { CommandCodec } from "../../protocol/generated/command_codec.js";
import type { JumpRevision } from "../../protocol/generated/command_pb.js";
import { Numbering } from "../../protocol/generated/snapshot_pb.js";
import type { Leader } from "../../raft/leader.js";
import { TICK_MS } from "../../raft/timing.js";
import type { State } from "../../state/state.js";
import type { Context } from "../context.js";
import { ClusterClock, revisionAt } from "./cluster-clock.js";

const JUMP_LEVEL = 2;
/** A smaller step of the clock is not worth a jump. */
const STEP_MIN_MS = 1000;
/** A revision may be this far ahead of the clock before that is worth a warning. */
const AHEAD_MAX_MS = 3_600_000;

/**
 * Keeps tokens rising. No member can know that its history is the latest, since the disks that held more may have been
 * wiped or put back from copies. So each term begins by moving the revision to the clock, past all that can have been lost.
 */
export class RevisionJump {
  readonly clock: ClusterClock;
  readonly #context: Context;
  #proposedInTerm = 0;
  /** How far the time of day was ahead of the monotonic clock at the last jump. */
  #offsetMs = 0;
  #nextLookMs = 0;

  constructor(context: Context) {
    this.#context = context;
    this.clock = new ClusterClock(context.clock);
  }

  /** Logs this term's jump, if that is still to do. Returns whether clients' commands may follow. */
  propose(leader: Leader): boolean {
    const { raft, self, settings } = this.#context;
    if (this.#proposedInTerm === leader.term && !this.#clockHasStepped()) return true;
    this.repeat();
    const { featureLevel, members } = raft.membership.configuration;
    // A lone member that has just been upgraded is about to raise the level, and waits for nobody to do so.
    if (featureLevel < JUMP_LEVEL) return members.length > 1 || self.featureLevel < JUMP_LEVEL;
    const wallMs = this.clock.wallMs() ?? 0;
    this.#offsetMs = wallMs - this.#context.clock.monotonicMs();
    const value = {
      revision: revisionAt(wallMs),
      initialRevision: BigInt(settings.initialRevision ?? 0),
    };
    if (!leader.propose(CommandCodec.encode({ operation: { case: "jumpRevision", value } }))) return false;
    mark("revision: jumped at the start of a term");
    this.#proposedInTerm = leader.term;
    return true;
  }

  /** Has a leader jump once more in its term. */
  repeat(): void {
    this.#proposedInTerm = 0;
  }

  /** The clock that the last jump went by was behind, or this process was resumed from a snapshot of its machine. */
  #clockHasStepped(): boolean {
    const nowMs = this.#context.clock.monotonicMs();
    if (nowMs < this.#nextLookMs) return false;
    this.#nextLookMs = nowMs + TICK_MS;
    return (this.clock.wallMs() ?? 0) - nowMs > this.#offsetMs + STEP_MIN_MS;
  }
}

/** What an operator should know of a jump that this state has just applied. */
export function warningOfJump(state: State, { revision, initialRevision }: JumpRevision): string | undefined {
  if (state.history.jumps.numbering !== Numbering.BY_CLOCK) return undefined;
  if (revision === 0n)
    return "no member's clock shows a possible time, so tokens may be lower than before a loss of data. Set the clocks";
  if (state.revision > revision + revisionAt(AHEAD_MAX_MS)) {
    return (
      `revision ${state.revision} is ahead of the clock, so tokens would not rise after a loss of data. Check ` +
      "the members' clocks. If one was far ahead earlier, restore with --revision after any such loss"
    );
  }
  return initialRevision > 0n
    ? "--initial-revision is ignored, as this cluster's revisions already follow the clock"
    : undefined;
}
