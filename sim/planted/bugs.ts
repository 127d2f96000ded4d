import { DAMAGE_BUGS } from "./damage.js";
import type { Patch } from "./patch.js";

function edit(module: string, find: string, put: string): Patch[] {
  return [{ module, find, put }];
}

const RAFT = {
  "commit an older term's entry by counting": edit(
    "raft/leader.js",
    "if (log.termAt(index) === this.term)",
    "",
  ),
  "forget a vote": edit("storage/vote-file.js", "copy.readBigUInt64LE(20)", "0n"),
  "vote for a candidate that is behind": edit("raft/raft.js", "if (logOrder > 0 || !free)", "if (!free)"),
  "acknowledge entries before the disk has them": edit(
    "raft/follower.js",
    "this.log.durableIndex)",
    "Infinity)",
  ),
  "commit past what matches the leader": edit(
    "raft/follower.js",
    "Math.min(commitIndex, this.#matchIndex)",
    "Math.min(commitIndex, log.lastIndex)",
  ),
};

const STORAGE = {
  "skip an fsync": edit("storage/log.js", "await file.sync();", ""),
  "never sync the directory": edit("storage/directory.js", "this.#disk.syncDirectory()", "this.#disk.list()"),
};

const READS = {
  "read without a quorum": edit(
    "member/reads/reads.js",
    "round > leader.confirmedRound",
    "!leader.committedInTerm",
  ),
  "read before the term's first commit": edit("raft/leader.js", "if (!this.committedInTerm)", "if (false)"),
  "serve every read as a stale one": edit(
    "api/etcd/kv.js",
    "if (!request.serializable)",
    "if (request.countOnly)",
  ),
};

const PROPOSALS = {
  "append a forwarded write twice": edit("member/writes/appender.js", "if (sequence <= last)", "if (false)"),
  "propose again what a snapshot may hold": edit(
    "member/applier.js",
    "this.proposals.skippedThrough(term);",
    "",
  ),
};

const LEASES = {
  "time leases by the wall clock": edit(
    "member/leases/lease-clock.js",
    "this.#readAtMs = clock.monotonicMs();",
    "this.clock = { monotonicMs: clock.wallMs.bind(clock) }; this.#readAtMs = clock.wallMs();",
  ),
  "give every lease its full time on election": edit(
    "member/applier.js",
    "this.proposals.reachedTerm(term);",
    "this.proposals.reachedTerm(term); if (kind === EntryKind.NOOP) this.#restartLeases();",
  ),
  "uphold a verdict that a renewal overtook": edit(
    "state/leases.js",
    " && BigInt(lease.renewedIndex) === verdict.renewedIndex",
    "",
  ),
};

const SNAPSHOTS = {
  "leave a lease's logged time out of a snapshot": edit(
    "state/loader.js",
    "this.#number(lease.remainingMs, 0)",
    "0",
  ),
  "label a snapshot with the commit index": edit(
    "member/snapshots/saver.js",
    "log.positionAt(log.appliedIndex)",
    "log.positionAt(log.commitIndex)",
  ),
  "never give up a snapshot transfer": edit(
    "member/snapshots/sender.js",
    "nowMs - transfer.movedAtMs >= TRANSFER_IDLE_MAX_MS",
    "false",
  ),
};

const WATCHES = {
  "let watches skip what a snapshot covered": edit(
    "member/watches/topic.js",
    "this.#wakeAll(fromRevision + 1)",
    "this.#wakeAll(toRevision + 1)",
  ),
  "repeat a revision when a watch resumes": [
    ...edit(
      "client/engines/etcd/watcher.js",
      "this.#quietSince = revision + 1n;\n            this.nextRevision = revision + 1n;",
      "this.#quietSince = revision;\n            this.nextRevision = revision;",
    ),
    // Or a progress notice just before the resumption would hide it.
    ...edit("client/engines/etcd/watcher.js", "this.#partial.length === 0 &&", "false &&"),
  ],
};

const CLIENT = {
  "count a lease from its reply": edit(
    "client/lease.js",
    "this.#confirmed = sent;",
    "this.#confirmed = new Stopwatch(this.clock);",
  ),
  "keep the old key after re-election": edit(
    "client/engines/etcd/claim.js",
    "new EtcdStore(services.requests, services.watches, fence)",
    "new EtcdStore(services.requests, services.watches, (services.fence ??= fence))",
  ),
  "trust the monotonic clock alone": edit("client/lease.js", "this.clock.wallMs() - this.#wallMs", "0"),
  "send a fenced write without its fence": edit(
    "client/engines/etcd/store.js",
    "{ compare: [fenceHolds(fence)], success }",
    "{ success }",
  ),
  "retry a write whose outcome is unknown": edit(
    "client/engines/etcd/requests.js",
    "if (repeatable || hadNoEffect)",
    "if (true)",
  ),
};

const MEMBERSHIP = {
  "end the leases when a member is removed": edit(
    "member/applier.js",
    "if (kind === EntryKind.CONFIGURATION)",
    "const { configurations } = this.context.raft.log;" +
      "if (configurations.at(index).members.length < configurations.at(index - 1).members.length)" +
      "for (const { id } of this.#state.leases()) this.leaseClock.start(id, 0);" +
      "if (kind === EntryKind.CONFIGURATION)",
  ),
  "let a non-voter campaign": edit("raft/raft.js", "this.membership.isVoter(this.#membership.self) && ", ""),
  "count a non-voter toward a quorum": edit(
    "raft/membership.js",
    "this.voters.map(reachedBy)",
    "[this.self, ...this.peers].map(reachedBy)",
  ),
  "forget a non-voter's role under a new name": edit(
    "member/membership/edits.js",
    "const record = create(MemberRecordSchema, attributes);",
    "const record = create(MemberRecordSchema, attributes); const was = recordIn(configuration, record.id);" +
      "if (was?.name && was.name !== record.name && was.role === Role.NON_VOTER) Object.assign(record, ENTRANCES.joiner);",
  ),
  "let the autopilot promote a learner that waits for its operator": edit(
    "member/membership/autopilot.js",
    " || member.promotion === Promotion.BY_OPERATOR",
    "",
  ),
  "change the members before the term's first commit": edit(
    "raft/leader.js",
    "this.committedInTerm && log.configurations",
    "log.configurations",
  ),
  "let the autopilot go below three voters": edit(
    "member/membership/autopilot.js",
    "voters <= VOTERS_FLOOR",
    "voters <= 2",
  ),
  "count silence from an earlier term": edit("member/membership/health.js", "this.#observed.clear();", ""),
  "raise the feature level to the highest member's": edit(
    "member/membership/edits.js",
    "Math.min(...levels)",
    "...levels",
  ),
};

const DIVERGENCE = {
  "leave values out of the scrub": edit("state/digest.js", ".text(value)", ""),
  "scrub history that is compacted": edit(
    "state/scrub.js",
    "digest.number(history.revision)",
    "digest.number(log.end).number(history.revision)",
  ),
  "chain nothing": edit("state/state.js", "this.#chain(index, operation, position);", ""),
  "lose the digest in a snapshot": edit("state/loader.js", "this.#digest = revisions.digest;", ""),
  "count a copy as a second opinion": edit("member/integrity/tally.js", "[id, ...sources]", "[id]"),
  "side with the leader against the majority": edit(
    "member/integrity/comparer.js",
    "{ index, opinions, quarantined, trusted, trustedBefore }",
    "{ index, opinions: opinions.filter(({ id }) => id === membership.self), quarantined, trusted: membership.self }",
  ),
  "serve clients from quarantine": edit("api/etcd/withdrawn.js", "if (member.withdrawn &&", "if (false &&"),
  "serve clients during a dispute": edit("member/availability.js", "|| status.inDoubt ||", "||"),
  "skip entries when rebuilding a state": edit(
    "member/integrity/replay.js",
    "this.state.apply(entry.index, operation, false);",
    "if (entry.index % 8 !== 0) this.state.apply(entry.index, operation, false);",
  ),
  "end a quarantine with the old state": edit(
    "member/snapshots/installer.js",
    "this.#install(state, header);\n            this.status",
    "this.#install(this.applier.state, header);\n            this.status",
  ),
};

const LOSSES = {
  "jump the revision only when a cluster is founded": edit(
    "state/state.js",
    "numbering === Numbering.CONSECUTIVE",
    "numbering !== Numbering.UNDECIDED",
  ),
  // The server and the library each notice, so it takes a mistake in both.
  "resume a watch across lost writes": [
    ...edit("state/state.js", "jumps.with(jump)", "jumps"),
    ...edit("client/engines/etcd/failover.js", "this.continuity.historyLost(why);", ";"),
    ...edit("client/engines/etcd/failover.js", "this.continuity.processChanged();", ";"),
  ],
};

/** Mistakes that the simulator must catch, by name. The text to find is in the compiled JavaScript. */
export const BUGS: Record<string, readonly Patch[]> = {
  ...RAFT,
  ...STORAGE,
  ...DAMAGE_BUGS,
  ...READS,
  ...PROPOSALS,
  ...LEASES,
  ...SNAPSHOTS,
  ...WATCHES,
  ...CLIENT,
  ...MEMBERSHIP,
  ...DIVERGENCE,
  ...LOSSES,
};
