import { CommandCodec, type CommandInit } from "../../protocol/generated/command_codec.js";
import type { Leader } from "../../raft/leader.js";
import type { Context } from "../context.js";
import { stamped, stampOf } from "../timeline/stamp.js";

/**
 * Entries that a leader writes of its own accord. They go straight into its own log and are never
 * forwarded or retried, so they die with the term that decided them.
 */
export class OwnEntries {
  #last = { term: 0, index: 0 };

  constructor(private readonly context: Context) {}

  /**
   * Present while this member leads, and its state shows all earlier terms and what it last decided here.
   * Its log must also take an entry, as what is logged once in a term is not decided again.
   */
  get decider(): Leader | undefined {
    const { leadership: leader, log } = this.context.raft;
    if (!leader?.mayPropose || log.termAt(log.appliedIndex) !== leader.term) return undefined;
    return this.#last.term === leader.term && this.#last.index > log.appliedIndex ? undefined : leader;
  }

  propose(leader: Leader, command: CommandInit): void {
    const { raft, clock } = this.context;
    if (leader.propose(stamped(CommandCodec.encode(command), stampOf(clock)))) this.#last = raft.log.last;
  }
}
