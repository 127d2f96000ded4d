import { fromBinary } from "@bufbuild/protobuf";
import { hex } from "../../src/base/hex.js";
import { VOTERS_FLOOR } from "../../src/member/membership/autopilot.js";
import { labelOf, recordIn } from "../../src/member/membership/edits.js";
import {
  type Configuration,
  ConfigurationSchema,
  type MemberRecord,
  Promotion,
  Role,
} from "../../src/protocol/generated/configuration_pb.js";
import { EntryKind } from "../../src/raft/durable.js";
import type { Leader } from "../../src/raft/leader.js";
import type { Outgoing } from "../../src/raft/raft.js";
import { TICK_MS } from "../../src/raft/timing.js";
import type { Run } from "../machine.js";
import { type Observer, wrap } from "../observer.js";
import { seconds } from "../timeline.js";
import type { World } from "../world.js";

/** Read from the records, so that a mistake in the product's own count is not shared. */
export function votersOf({ members }: Configuration): bigint[] {
  return members.filter(({ role }) => role === Role.VOTER).map(({ id }) => id);
}

export function majorityOf(configuration: Configuration, counts: (voter: bigint) => boolean): boolean {
  const voters = votersOf(configuration);
  return 2 * voters.filter(counts).length > voters.length;
}

/** What a leader has itself seen, by its own clock. */
interface Watch {
  readonly sinceMs: number;
  readonly heardAtMs: Map<bigint, number>;
}

/**
 * Only voters lead, and who votes changes only by the rules: one voter at a time, a non-voter never without
 * its operator, and the autopilot only on silence that its leader saw, and never below the floor.
 */
export class MembershipChecker implements Observer {
  /** The last that was committed. Undefined until the cluster has formed. */
  configuration: Configuration | undefined;
  #committedIndex = 0;
  readonly #asked = new Set<string>();
  readonly #watches = new WeakMap<Leader, Watch>();

  constructor(private readonly world: World) {
    world.ledger.listeners.push(({ entry }) => {
      if (entry.kind !== EntryKind.CONFIGURATION) return;
      this.configuration = fromBinary(ConfigurationSchema, entry.data);
      this.#committedIndex = entry.index;
    });
  }

  asked(action: "remove" | "promote" | "demote", id: bigint): void {
    this.#asked.add(`${action} ${id}`);
  }

  started(run: Run): void {
    const { raft } = run.member;
    wrap(raft, "receive", (proceed, from) => {
      proceed();
      if (raft.leadership) this.#watchOf(run, raft.leadership).heardAtMs.set(from, run.clock.monotonicMs());
    });
  }

  turned(run: Run, messages: readonly Outgoing[]): void {
    const { machine, member } = run;
    const { leadership, log } = member.raft;
    const own = log.configurations.latest;
    if (member.formed) this.configuration ??= own;
    if (leadership) {
      this.#watchOf(run, leadership);
      this.#mustVote(run, member.id, "leads, and");
    }
    for (const { to, message } of messages) {
      if (message.type === "voteRequest") this.#mustVote(run, member.id, "campaigns, and");
      if (message.type === "takeOver" && leadership) this.#mustVote(run, to, "hands over to a member that");
      if (message.type === "voteRequest") this.#mustVote(run, to, "canvasses a member that");
    }

    const record = this.configuration && recordIn(this.configuration, member.id);
    if (member.formed && record && record.incarnation !== member.description.incarnation) {
      this.world.fail(
        "one directory a member",
        `${machine.name} passes for ${labelOf(record)} on another directory`,
      );
    }
    const level = log.appliedIndex >= this.#committedIndex ? (this.configuration?.featureLevel ?? 0) : 0;
    if (member.formed && level > member.description.featureLevel) {
      this.world.fail(
        "feature level",
        `${machine.name} applies entries of level ${level}, which it does not know`,
      );
    }
  }

  /** A member may be ahead of the committed configuration or behind it, but never without an operator's word. */
  #mustVote({ machine, member }: Run, id: bigint, does: string): void {
    const record = this.configuration && recordIn(this.configuration, id);
    const everVoted = this.#asked.has(`promote ${id}`) || this.#asked.has(`demote ${id}`);
    const barred = record?.role === Role.NON_VOTER && !everVoted;
    if (barred || !votersOf(member.raft.log.configurations.latest).includes(id)) {
      this.world.fail("only voters lead", `${machine.name} ${does} has no vote (${hex(id)})`);
    }
  }

  #watchOf(run: Run, leader: Leader): Watch {
    const known = this.#watches.get(leader);
    if (known) return known;
    const watch = { sinceMs: run.clock.monotonicMs(), heardAtMs: new Map() };
    this.#watches.set(leader, watch);
    wrap(leader, "reconfigure", (proceed, next) => {
      const before = run.member.raft.log.configurations.latest;
      const finding = this.#judgeStep(run, before, next) ?? this.#judgeMembers(run, watch, before, next);
      this.world.report(
        "membership",
        finding && `${run.machine.name} ${finding}, in version ${next.version}`,
      );
      proceed();
    });
    return watch;
  }

  #judgeStep({ member }: Run, before: Configuration, next: Configuration): string | undefined {
    const { ledger } = this.world;
    const { log, term } = member.raft;
    if (ledger.at(log.commitIndex)?.entry.term !== term)
      return "changes the configuration before its term has committed";
    if (before.version > (this.configuration?.version ?? 0n))
      return "makes a change while another is in flight";
    const [old, now] = [votersOf(before), votersOf(next)];
    if ([...old, ...now].filter((id) => old.includes(id) !== now.includes(id)).length > 1)
      return "changes two voters";
    if (next.featureLevel < before.featureLevel) return "lowers the feature level";
    const started = next.members.filter(({ incarnation }) => incarnation !== 0n);
    if (next.featureLevel !== Math.min(...started.map(({ featureLevel }) => featureLevel))) {
      return "sets a feature level that is not the lowest of the members'";
    }
    return undefined;
  }

  #judgeMembers(run: Run, watch: Watch, before: Configuration, next: Configuration): string | undefined {
    for (const now of next.members) {
      const old = recordIn(before, now.id);
      if (old === undefined ? now.role === Role.VOTER : !this.#mayBecome(old, now)) {
        return `changes the role or directory of ${labelOf(now)} unasked`;
      }
    }
    const gone = before.members.find(({ id }) => !recordIn(next, id) && !this.#asked.has(`remove ${id}`));
    if (gone === undefined) return undefined;
    if (gone.role === Role.VOTER && votersOf(next).length < VOTERS_FLOOR)
      return `goes below ${VOTERS_FLOOR} voters`;
    const { deadAfterMs } = run.settings;
    const silentMs = run.clock.monotonicMs() - (watch.heardAtMs.get(gone.id) ?? watch.sinceMs);
    // The first tick of a silence may come at once.
    if (deadAfterMs > 0 && silentMs > deadAfterMs - TICK_MS) return undefined;
    return `removes ${labelOf(gone)} after seeing it silent for ${seconds(silentMs)} of ${seconds(deadAfterMs)}`;
  }

  #mayBecome(old: MemberRecord, now: MemberRecord): boolean {
    if (old.incarnation === 0n) return now.role !== Role.VOTER;
    if (old.incarnation !== now.incarnation) return false;
    if (old.role === now.role) return old.promotion === now.promotion;
    if (now.role !== Role.VOTER) return now.role === Role.NON_VOTER && this.#asked.has(`demote ${now.id}`);
    const onItsWay = old.role === Role.LEARNER && old.promotion !== Promotion.BY_OPERATOR;
    return onItsWay || this.#asked.has(`promote ${now.id}`);
  }
}
