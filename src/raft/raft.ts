import { assert } from "../base/assert.js";
import { mark } from "../base/coverage.js";
import type { Configuration } from "../protocol/generated/configuration_pb.js";
import { Candidate } from "./candidate.js";
import type { Position, Vote, Write } from "./durable.js";
import { Follower } from "./follower.js";
import { Leader, type Urgency } from "./leader.js";
import type { Log } from "./log.js";
import { Membership } from "./membership.js";
import { type Append, type Ballot, type Message, NOBODY, type Send, type VoteRequest } from "./message.js";
import { DEFER_TICKS, ELECTION_MAX_TICKS, ELECTION_MIN_TICKS, LOYALTY_TICKS, TICK_MS } from "./timing.js";
import { Writes } from "./writes.js";

export interface Outgoing {
  readonly to: bigint;
  readonly message: Message;
}

/**
 * One member's consensus: its term, its vote and its changes of role. It does no I/O. The caller feeds it
 * ticks and messages, then sends `takeMessages()`, stores `takeWrite()` and applies the log's entries.
 * A message that depends on the disk is not made until `writeDone()`, so any message may be sent at once.
 */
export class Raft {
  #membership: Membership;
  /** Always of the present term, except a candidate in a pre-vote, which asks about the next. */
  #role: Follower | Candidate | Leader;
  /** The term never falls, and a vote is cast once in it. Nobody hears of a vote until it is on disk. */
  #vote: Vote;
  readonly #writes: Writes;
  #outbox: Outgoing[] = [];
  #jitter = 0;
  #leaderSilentTicks = 0;
  #campaignInTicks = 0;
  #deferredInTerm = -1;
  /** A rival's vote follows its poll by a round trip, so that is added once a leader has measured it. */
  #deferTicks = DEFER_TICKS;
  #retired = false;
  #standsAside = false;
  /** Why the role last changed, for the log. */
  #cause = "started";

  readonly #send: Send = (to, message) => {
    this.#outbox.push({ to, message });
  };

  constructor(
    id: bigint,
    vote: Vote,
    readonly log: Log,
    /** The term that this member was in when damage took entries from its log, if that has happened. */
    readonly lossTerm = -1,
  ) {
    this.#membership = new Membership(id, log.configurations.latest);
    this.#writes = new Writes(log, vote);
    // A leader's snapshot can reach the disk before its term does.
    this.#vote = vote.term < log.last.term ? { term: log.last.term, votedFor: NOBODY } : vote;
    this.#role = new Follower(this.term, NOBODY, log, this.#send);
    // A restart forgets how long leases have run, so one that led lets the others stand first.
    if (vote.votedFor === id && this.#membership.quorum > 1)
      this.#campaignInTicks = ELECTION_MAX_TICKS + DEFER_TICKS;
  }

  get term(): number {
    return this.#vote.term;
  }

  /** By the last configuration in the log, committed or not. */
  get membership(): Membership {
    const { self, configuration } = this.#membership;
    const { latest } = this.log.configurations;
    if (latest !== configuration) this.#membership = new Membership(self, latest);
    return this.#membership;
  }

  get role(): "follower" | "candidate" | "leader" {
    return this.#role.name;
  }

  get cause(): string {
    return this.#cause;
  }

  /** Who leads this term, as far as this member knows. */
  get leader(): bigint {
    if (this.#role.name === "leader") return this.#membership.self;
    return this.#role.name === "follower" ? this.#role.leader : NOBODY;
  }

  /** Present while this member leads. Do not keep it. */
  get leadership(): Leader | undefined {
    return this.#role.name === "leader" ? this.#role : undefined;
  }

  /**
   * Whether it may still lack entries that it acknowledged before a loss, so that it must not vote or stand.
   * It acknowledged none to a leader of a later term. Such a leader was elected without it, and so holds all
   * that those acknowledgements have committed or ever will, before the first entry of its own.
   */
  get incomplete(): boolean {
    const { log } = this;
    return (log.termAt(Math.min(log.commitIndex, log.durableIndex)) ?? 0) <= this.lossTerm;
  }

  /** How long a write through this member spends travelling. 0 while that is unknown. */
  get distanceMs(): number {
    return this.#role.name === "candidate" ? 0 : this.#role.distanceMs;
  }

  get diskStalled(): boolean {
    return this.#writes.stalled;
  }

  get standsAside(): boolean {
    return this.#standsAside;
  }

  /**
   * Says whether this member should avoid leading. It votes and stores as ever. It stands only after the others
   * have had their turn, since it may be the only one with the whole log, and hands over as soon as it leads.
   */
  standAside(aside: boolean): void {
    this.#standsAside = aside;
  }

  /** Gives a member that knew no voters the configuration with which it enters its cluster. */
  enter(id: bigint, configuration: Configuration): void {
    assert(this.membership.voters.length === 0, "a member enters a cluster once");
    this.log.configurations.restart(configuration);
    this.#membership = new Membership(id, configuration);
  }

  /** `jitter` is a fresh random number in [0, 1). */
  tick(jitter: number): void {
    this.#jitter = jitter;
    this.#writes.tick();
    const role = this.#role;
    if (role.name !== "follower") role.tick();
    if (role.name !== "leader") {
      this.#leaderSilentTicks++;
      if (--this.#campaignInTicks <= -this.#asideTicks)
        this.campaign("no leader was heard for an election timeout");
    } else if (!role.hearsQuorum) {
      mark("raft: leader lost its quorum");
      this.stepDown("a quorum was silent for an election timeout");
    } else if (this.diskStalled) {
      mark("raft: leader's disk stalled");
      this.stepDown("a write to the disk has hung");
    }
  }

  /** Forgets the leader and polls the voters. If they still hear one, nothing comes of it. */
  campaign(cause: string): void {
    if (this.#role.name === "leader") return;
    const othersFirst = this.#asideTicks > 0 && this.#campaignInTicks > -this.#asideTicks;
    if (this.#mayLead && !othersFirst) this.#stand("pre", cause);
    else this.stepDown(cause);
  }

  stepDown(cause: string): void {
    this.#become(new Follower(this.term, NOBODY, this.log, this.#send), cause);
    this.#restartTimer();
  }

  /** From now on this member votes but does not campaign, as it is about to stop. */
  retire(): void {
    this.#retired = true;
    if (this.#role.name === "candidate") this.stepDown("stopping");
  }

  receive(from: bigint, message: Message): void {
    if (message.type === "voteRequest" && this.incomplete) {
      mark("raft: vote withheld after a loss");
      return;
    }
    // Only a log that is ahead of this one can hold a promotion that this member has not seen.
    if (
      message.type === "voteRequest" &&
      !this.membership.isVoter(from) &&
      this.log.compareTo(message.last) >= 0
    ) {
      mark("raft: ignored a campaign by a member that has no vote");
      return;
    }
    if (message.type === "voteRequest" && message.ballot !== "handover" && this.#hearsLeader) {
      mark("raft: vote withheld while a leader is heard");
      return;
    }
    if (message.term < this.term) {
      this.#answerStale(from, message);
      return;
    }
    if (message.term > this.term && !namesFutureTerm(message)) {
      this.#vote = { term: message.term, votedFor: NOBODY };
      // A follower's timer runs on, or a candidate that cannot win could hold off one that can.
      if (this.#role.name === "leader") this.#restartTimer();
      this.#become(new Follower(this.term, NOBODY, this.log, this.#send), "a later term has begun");
    }

    const role = this.#role;
    if (message.type === "append") this.#follow(from, message);
    else if (message.type === "voteRequest") this.#considerVote(from, message);
    else if (message.type === "takeOver" && role.name === "leader") {
      if (this.#mayLead && !role.handingOver)
        this.#stand("handover", "a member that lost entries needs a new term");
    } else if (message.type === "takeOver") {
      if (from === this.leader && this.#mayLead && !this.#standsAside)
        this.#stand("handover", "the leader handed over");
    } else if (message.type === "voteReply") {
      if (role.name !== "candidate") return;
      role.receive(from, message);
      this.#tally(role);
    } else if (role.name === "leader") role.receive(from, message);
  }

  /** Something else has come from the leader, such as a snapshot's chunk, behind which its heartbeats queue. */
  heardFrom(from: bigint, term: number): void {
    if (term !== this.term || from !== this.leader) return;
    this.#leaderSilentTicks = 0;
    this.#restartTimer();
  }

  /** Takes in a leader's snapshot that is now on disk. If true, the state must be replaced by it. */
  restore(position: Position, configuration: Configuration): boolean {
    if (position.index <= this.log.commitIndex) return false;
    if (this.log.holds(position)) {
      this.log.commit(position.index);
      return false;
    }
    assert(this.#role.name !== "leader", "a leader holds every committed entry");
    this.log.restartAfter(position, configuration);
    if (this.#role.name === "candidate") this.stepDown("caught up from a snapshot");
    return true;
  }

  /** `nowMs` only times round trips. */
  takeMessages(which: Urgency = "all", nowMs = 0): Outgoing[] {
    const role = this.#role;
    if (role.name === "leader" && this.#standsAside) role.makeWay();
    if (role.name === "leader") role.flush(which, nowMs);
    // A follower whose disk hangs can commit nothing, so it falls silent rather than pass for part of a quorum.
    else if (role.name === "follower" && !this.diskStalled)
      role.flush(this.#writes.durableVote.term === this.term);
    const messages = this.#outbox;
    this.#outbox = [];
    return messages;
  }

  takeWrite(): Write | undefined {
    return this.#writes.take(this.#vote);
  }

  writeDone(): void {
    const wasStored = this.#voteStored;
    this.#writes.done();
    this.leadership?.advanceCommit();
    if (this.#voteStored && !wasStored) this.#announceVote();
  }

  get #voteStored(): boolean {
    return this.#vote === this.#writes.durableVote;
  }

  get #mayLead(): boolean {
    const able = !this.#retired && !this.diskStalled && !this.incomplete;
    return this.membership.isVoter(this.#membership.self) && able;
  }

  get #asideTicks(): number {
    return this.#standsAside && this.membership.quorum > 1 ? ELECTION_MAX_TICKS : 0;
  }

  get #hearsLeader(): boolean {
    return (
      this.#role.name === "leader" || (this.leader !== NOBODY && this.#leaderSilentTicks < LOYALTY_TICKS)
    );
  }

  #become(role: Follower | Candidate | Leader, cause: string): void {
    this.#role = role;
    this.#cause = cause;
  }

  #restartTimer(minTicks = ELECTION_MIN_TICKS, maxTicks = ELECTION_MAX_TICKS): void {
    this.#campaignInTicks = minTicks + Math.floor(this.#jitter * (maxTicks - minTicks + 1));
  }

  #follow(leader: bigint, append: Append): void {
    let role = this.#role;
    assert(role.name !== "leader", "a term has one leader");
    if (this.term <= this.lossTerm) {
      // This leader counts on what was lost, and more such promises may be on their way. A new term voids them.
      mark("raft: asked for a new term after a loss");
      this.#send(leader, { type: "takeOver", term: this.term });
      return;
    }
    if (role.name !== "follower" || role.leader !== leader) {
      role = new Follower(this.term, leader, this.log, this.#send);
      this.#become(role, "heard from the leader");
    }
    this.#leaderSilentTicks = 0;
    this.#restartTimer();
    // Even a refusal would count as contact. What it misses meanwhile is sent again.
    if (!this.diskStalled) role.receive(append);
    // A distance is two round trips.
    this.#deferTicks = DEFER_TICKS + Math.floor(append.distanceMs / 2 / TICK_MS);
  }

  /** Tells a member of an earlier term that it is behind. */
  #answerStale(to: bigint, message: Message): void {
    const { term } = this;
    if (message.type === "append") {
      mark("raft: stale leader corrected");
      this.#send(to, { type: "appendRefusal", term, round: 0, index: 0, hint: this.log.last });
    } else if (message.type === "voteRequest") {
      this.#send(to, { type: "voteReply", term, pre: message.ballot === "pre", granted: false });
    }
  }

  #stand(ballot: Ballot, cause: string): void {
    const candidate = new Candidate(this.term + 1, ballot, this.log, this.membership, this.#send);
    this.#become(candidate, cause);
    this.#restartTimer();
    if (ballot === "pre") {
      candidate.open();
      this.#tally(candidate);
    } else {
      this.#vote = { term: candidate.term, votedFor: this.#membership.self };
    }
  }

  #tally(candidate: Candidate): void {
    if (!candidate.won) return;
    if (candidate.ballot === "pre") {
      this.#stand("real", this.#cause);
      return;
    }
    assert(this.#voteStored && candidate.term === this.term, "a leader's own vote is on disk");
    this.#become(new Leader(this.term, this.log, this.membership, this.#send), "won the election");
  }

  #considerVote(from: bigint, { term, ballot, last }: VoteRequest): void {
    const role = this.#role;
    const pre = ballot === "pre";
    // It could not store the real vote.
    if (pre && this.diskStalled) return;
    const logOrder = this.log.compareTo(last);
    const free = term > this.term || (!pre && [NOBODY, from].includes(this.#vote.votedFor));

    if (logOrder > 0 || !free) {
      this.#send(from, { type: "voteReply", term: this.term, pre, granted: false });
      if (role.name !== "candidate") return;
      // It has lost its leader too by now, so it will answer what it may have ignored before.
      if (role.ballot === "pre" && logOrder > 0) role.ask(from);
      if (role.ballot !== "pre" && !pre && this.#campaignInTicks > 2 * this.#deferTicks) {
        mark("raft: split vote");
        this.#restartTimer(this.#deferTicks, 2 * this.#deferTicks);
      }
    } else if (pre) {
      this.#send(from, { type: "voteReply", term, pre, granted: true });
      this.#deferTo(logOrder < 0 || from < this.#membership.self);
    } else {
      if (this.#vote.votedFor === NOBODY) this.#vote = { term, votedFor: from };
      if (this.leader === NOBODY) this.stepDown("voted for another member");
      if (this.#voteStored) this.#announceVote();
    }
  }

  /** Lets a rival go first, but once a term: one that can send and not hear would otherwise block everyone. */
  #deferTo(rivalRanksFirst: boolean): void {
    const role = this.#role;
    if (this.#deferredInTerm === this.term) return;
    if (role.name === "candidate") {
      if (role.ballot !== "pre" || !rivalRanksFirst) return;
      mark("raft: stood back for a rival");
      this.stepDown("stood back for another candidate");
      this.#restartTimer(this.#deferTicks, 2 * this.#deferTicks);
    }
    this.#deferredInTerm = this.term;
    this.#campaignInTicks = Math.max(this.#campaignInTicks, this.#deferTicks);
  }

  /** Acts on a vote that is on disk, and so cannot be cast again after a crash. */
  #announceVote(): void {
    const { term, votedFor } = this.#vote;
    const role = this.#role;
    if (role.name === "candidate" && role.ballot !== "pre") {
      this.#restartTimer();
      role.open();
      this.#tally(role);
    } else if (votedFor !== NOBODY && votedFor !== this.#membership.self) {
      this.#send(votedFor, { type: "voteReply", term, pre: false, granted: true });
    }
  }
}

/** A pre-vote speaks of a term that nobody has entered. */
function namesFutureTerm(message: Message): boolean {
  if (message.type === "voteRequest") return message.ballot === "pre";
  return message.type === "voteReply" && message.pre && message.granted;
}
