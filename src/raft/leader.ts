import { toBinary } from "@bufbuild/protobuf";
import { assert, present } from "../base/assert.js";
import { mark } from "../base/coverage.js";
import { type Configuration, ConfigurationSchema } from "../protocol/generated/configuration_pb.js";
import { EntryKind } from "./durable.js";
import type { Log } from "./log.js";
import { Membership, votesIn } from "./membership.js";
import { type AppendAck, type AppendRefusal, NOBODY, type Send } from "./message.js";
import { Progress, type ProgressView } from "./progress.js";
import { ELECTION_MAX_TICKS, HEARTBEAT_TICKS } from "./timing.js";

/** Past this, proposals are dropped until the followers catch up. */
export const UNAPPLIED_MAX_BYTES = 128 * 1024 * 1024;

/**
 * "urgent" holds back what the next append will probably carry: a commit index that nobody is known to wait for,
 * and entries that wait for the leader's own next write. The caller must ask for "all" soon after `holdsNews`.
 */
export type Urgency = "all" | "urgent";

/** One term's leadership: replication, the commit rule, read rounds and handing over. */
export class Leader {
  readonly name = "leader";
  /** One for each peer in the latest configuration, voter or not. */
  readonly #followers = new Map<bigint, Progress>();
  #membership: Membership;
  #holdsNews = false;
  #distanceMs = 0;
  /** Rises with each heartbeat to all. An answer that names it shows that the follower was there after it began. */
  #round = 0;
  #roundWanted = true;
  #heartbeatTicks = 0;
  #successor = NOBODY;
  #successorTold = false;
  #handoverTicks = 0;
  /** Those that `makeWay` has tried, and how long it rests before the next. */
  readonly #tried = new Set<bigint>();
  #restTicks = 0;

  constructor(
    readonly term: number,
    private readonly log: Log,
    membership: Membership,
    private readonly send: Send,
  ) {
    this.#membership = membership;
    this.#trackPeers();
    this.#append(EntryKind.NOOP, new Uint8Array());
  }

  get followers(): ReadonlyMap<bigint, ProgressView> {
    return this.#followers;
  }

  /** Whether the last flush held anything back. */
  get holdsNews(): boolean {
    return this.#holdsNews;
  }

  /** The round trip to the nearest quorum, or 0 while that is unknown. */
  get distanceMs(): number {
    return this.#distanceMs;
  }

  get hearsQuorum(): boolean {
    return this.#membership.hasQuorum((id) => this.#followers.get(id)?.responsive ?? true);
  }

  /** Until then, its commit index may be behind what an earlier leader acknowledged. */
  get committedInTerm(): boolean {
    return this.log.termAt(this.log.commitIndex) === this.term;
  }

  get handingOver(): boolean {
    return this.#successor !== NOBODY;
  }

  /** False while it is overloaded or handing over. */
  get mayPropose(): boolean {
    const log = this.log;
    return !this.handingOver && log.bytesBetween(log.appliedIndex, log.lastIndex) <= UNAPPLIED_MAX_BYTES;
  }

  /** Appends a command, if it may. */
  propose(data: Uint8Array): boolean {
    if (!this.mayPropose) return false;
    this.#append(EntryKind.COMMAND, data);
    return true;
  }

  /**
   * Majorities of two configurations overlap only if they differ by one voter. So there is one change at a
   * time, and none before this term has committed, which buries any change left by an earlier leader.
   */
  get mayReconfigure(): boolean {
    const log = this.log;
    return this.committedInTerm && log.configurations.latestIndex <= log.commitIndex && !this.handingOver;
  }

  reconfigure(configuration: Configuration): void {
    const next = new Membership(this.#membership.self, configuration);
    assert(
      this.mayReconfigure && this.#membership.mayBecome(next),
      "a change is one step from a committed one",
    );
    assert(next.isVoter(next.self), "a leader hands over before it gives up its vote");
    this.#append(EntryKind.CONFIGURATION, toBinary(ConfigurationSchema, configuration));
    this.#membership = next;
    this.#trackPeers();
    this.#roundWanted = true;
    this.advanceCommit();
  }

  /** Names a round that has not begun, so no answer sent before this call can confirm it. */
  requestRound(): number {
    this.#roundWanted = true;
    return this.#round + 1;
  }

  /** The commit index covers every write that was acknowledged before this round was requested. */
  get confirmedRound(): number {
    if (!this.committedInTerm) return 0;
    return this.#membership.reachedByQuorum((id) => this.#followers.get(id)?.round ?? this.#round);
  }

  /** Has the follower told at once of each commit up to the index. */
  awaitedBy(id: bigint, index: number): void {
    const progress = this.#followers.get(id);
    if (progress) progress.awaitedIndex = Math.max(progress.awaitedIndex, index);
  }

  /** Something else has come from the follower, such as the answer to a snapshot's chunk. */
  heardFrom(id: bigint): void {
    const progress = this.#followers.get(id);
    if (progress) progress.silentTicks = 0;
  }

  /** Whether the follower has refused entries that it once acknowledged, since the last call. */
  takeLoss(id: bigint): boolean {
    const progress = this.#followers.get(id);
    if (!progress?.lost) return false;
    progress.lost = false;
    return true;
  }

  /** The voter that could take over soonest. */
  bestSuccessor(eligible = (_id: bigint, _progress: ProgressView): boolean => true): bigint | undefined {
    const able = [...this.#followers].filter(
      ([id, progress]) => progress.responsive && this.#membership.isVoter(id) && eligible(id, progress),
    );
    const behind = ({ matchIndex }: Progress): number => Number(matchIndex < this.log.commitIndex);
    return able.sort(
      ([, a], [, b]) => behind(a) - behind(b) || b.round - a.round || b.matchIndex - a.matchIndex,
    )[0]?.[0];
  }

  /** Takes no proposal until that voter has taken over, or has failed to for an election timeout. */
  handOverTo(successor: bigint): boolean {
    if (!this.#followers.has(successor) || !this.#membership.isVoter(successor)) return false;
    this.#successor = successor;
    this.#successorTold = false;
    this.#handoverTicks = 0;
    return true;
  }

  /**
   * Hands over to each voter that answers, in turn, until one takes over. Once all have failed it takes
   * proposals for a while, as those may be what lets one of them lead.
   */
  makeWay(): void {
    if (this.handingOver || this.#restTicks > 0) return;
    const successor = this.bestSuccessor((id, { round }) => round > 0 && !this.#tried.has(id));
    if (successor !== undefined) {
      this.#tried.add(successor);
      this.handOverTo(successor);
    } else if (this.#tried.size > 0) {
      this.#tried.clear();
      this.#restTicks = 2 * ELECTION_MAX_TICKS;
    }
  }

  tick(): void {
    if (this.#restTicks > 0) this.#restTicks--;
    for (const progress of this.#followers.values()) progress.silentTicks++;
    this.#measureDistance();
    if (++this.#heartbeatTicks >= HEARTBEAT_TICKS) {
      this.#roundWanted = true;
      this.#successorTold = false;
    }
    if (this.handingOver && ++this.#handoverTicks >= ELECTION_MAX_TICKS) {
      mark("raft: handover abandoned");
      this.#successor = NOBODY;
    }
  }

  receive(from: bigint, reply: AppendAck | AppendRefusal): void {
    const progress = this.#followers.get(from);
    if (progress === undefined || reply.index > this.log.lastIndex || reply.round > this.#round) return;
    if (reply.type === "appendRefusal") progress.refused(reply);
    else progress.acknowledged(reply, this.#round);
    this.advanceCommit();
  }

  advanceCommit(): void {
    const log = this.log;
    // The leader's own copy counts like any other: once it is on disk.
    const index = this.#membership.reachedByQuorum(
      (id) => this.#followers.get(id)?.matchIndex ?? log.durableIndex,
    );
    // An older term's entry can be on a majority and still be replaced, so it commits only behind one of ours.
    if (log.termAt(index) === this.term) log.commit(index);
  }

  /** Sends all that has become due since the last call, so one append serves many proposals. */
  flush(which: Urgency, nowMs: number): void {
    this.#holdsNews = false;
    const newRound = this.#roundWanted;
    if (newRound) {
      this.#round++;
      this.#roundWanted = false;
      this.#heartbeatTicks = 0;
    }
    for (const [id, progress] of this.#followers) {
      progress.timeRounds(newRound ? this.#round : undefined, nowMs);
      this.#replicate(id, progress, newRound, which);
    }

    if (!this.handingOver || this.#successorTold) return;
    const { matchIndex } = present(this.#followers.get(this.#successor), "a successor is a follower");
    if (matchIndex < this.log.lastIndex) return;
    this.#successorTold = true;
    this.send(this.#successor, { type: "takeOver", term: this.term });
  }

  #replicate(to: bigint, progress: Progress, newRound: boolean, which: Urgency): void {
    const { commitIndex, writtenIndex } = this.log;
    const flowing = progress.flow === "pipeline";
    const holding = flowing && which === "urgent";
    const visibleIndex = this.#visibleTo(to);
    const throughIndex = holding ? Math.min(visibleIndex, writtenIndex) : visibleIndex;
    const dueCommitIndex = holding ? Math.min(commitIndex, progress.awaitedIndex) : commitIndex;
    const distanceMs = this.#distanceMs + (progress.roundTrip.ms ?? 0);
    let due = newRound || (flowing && progress.sentCommitIndex < dueCommitIndex);
    for (;;) {
      const { afterIndex, entries } = progress.takeBatch(throughIndex);
      if (entries.length === 0 && !due) break;
      const previous = this.log.positionAt(afterIndex);
      this.send(to, {
        type: "append",
        term: this.term,
        round: this.#round,
        previous,
        entries,
        commitIndex,
        distanceMs,
      });
      progress.sentCommitIndex = commitIndex;
      due = false;
    }
    const entriesHeld = Math.max(throughIndex, progress.sentIndex) < visibleIndex;
    if (holding && (entriesHeld || progress.sentCommitIndex < commitIndex)) this.#holdsNews = true;
  }

  /**
   * A voter learns of its demotion only once that is committed. Were it the only one to hold the entry, it
   * would neither campaign nor vote for the shorter logs of the others, who still count on its vote.
   */
  #visibleTo(id: bigint): number {
    const log = this.log;
    const demoted = !this.#membership.isVoter(id) && votesIn(log.committedConfiguration, id);
    return demoted ? log.configurations.latestIndex - 1 : log.lastIndex;
  }

  #measureDistance(): void {
    // Negated, as a quorum reaches the greatest value that enough of its voters do.
    const nearness = this.#membership.reachedByQuorum((id) => {
      const progress = this.#followers.get(id);
      if (progress === undefined) return 0;
      return progress.responsive ? -(progress.roundTrip.ms ?? Infinity) : -Infinity;
    });
    this.#distanceMs = Number.isFinite(nearness) ? Math.abs(nearness) : 0;
  }

  #trackPeers(): void {
    const { peers } = this.#membership;
    for (const id of this.#followers.keys()) if (!peers.includes(id)) this.#followers.delete(id);
    for (const id of peers) if (!this.#followers.has(id)) this.#followers.set(id, new Progress(this.log));
  }

  #append(kind: number, data: Uint8Array): void {
    this.log.append({ index: this.log.lastIndex + 1, term: this.term, kind, data });
  }
}
