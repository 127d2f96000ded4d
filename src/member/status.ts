import type { IntegrityReport, RoleName, Surveyed } from "../protocol/admin.js";
import type { DiskReport } from "../protocol/disk-report.js";
import { type Configuration, Promotion, Role } from "../protocol/generated/configuration_pb.js";
import { NOBODY } from "../raft/message.js";
import { DISK_STALL_TICKS, TICK_MS } from "../raft/timing.js";
import type { Applier } from "./applier.js";
import type { Context } from "./context.js";
import type { DiskScrubber } from "./disk/scrubber.js";
import type { Integrity } from "./integrity/integrity.js";
import { integrityOf, troublesOf } from "./integrity/report.js";
import type { LeaderWatch } from "./leader-watch.js";
import type { Health } from "./membership/health.js";
import { roleName } from "./membership/manager.js";
import type { Formation } from "./peers/formation.js";
import type { PeerAddress } from "./peers/network.js";
import type { RepeatedWarnings } from "./peers/warnings.js";
import type { Settings } from "./settings.js";
import type { EventRecorder } from "./timeline/recorder.js";
import type { Proposals } from "./writes/proposals.js";

export interface FollowerStatus {
  readonly id: bigint;
  /** Entries in the leader's log that are not known to be on this follower's disk. */
  readonly lag: number;
}

/** What a member knows by itself. Getting it never waits for a quorum. */
export interface MemberStatus {
  readonly role: "follower" | "candidate" | "leader";
  /** 0 when none is known. */
  readonly leader: bigint;
  readonly term: number;
  readonly commitIndex: number;
  readonly appliedIndex: number;
  readonly leaderChanges: number;
  readonly pendingProposals: number;
  readonly leases: number;
  readonly quotaBytes: number;
  readonly disk: DiskReport;
  readonly integrity: IntegrityReport;
  /** Empty unless this member leads. */
  readonly followers: readonly FollowerStatus[];
  /** What keeps this member from serving. */
  readonly problems: string[];
  /** What an operator should see, though this member may serve. */
  readonly warnings: string[];
}

export function quotaWarning({ quotaBytes }: Settings): string {
  return (
    `the data has filled the quota of ${quotaBytes} bytes, so writes that add to it are refused. Delete keys or ` +
    "raise --quota-backend-bytes"
  );
}

export class StatusReporter {
  constructor(
    private readonly context: Context,
    private readonly formation: Formation,
    private readonly applier: Applier,
    private readonly proposals: Proposals,
    private readonly warnings: RepeatedWarnings,
    private readonly leaderWatch: LeaderWatch,
    private readonly disk: DiskScrubber,
    private readonly integrity: Integrity,
    private readonly events: EventRecorder,
  ) {}

  report(): MemberStatus {
    const { raft, settings } = this.context;
    const { role, leader, term, log } = raft;
    const followers = [...(raft.leadership?.followers ?? [])].map(([id, { matchIndex }]) => {
      return { id, lag: log.lastIndex - matchIndex };
    });

    const troubles = troublesOf(this.context, this.integrity);
    const problems = [...troubles.problems, ...this.disk.problems];
    if (this.formation.waitingFor !== undefined) problems.push(this.formation.waitingFor);
    else if (this.leaderWatch.leaderless && leader === NOBODY) problems.push(`no leader: ${raft.cause}`);
    if (raft.diskStalled)
      problems.push(`a write to the disk has hung for over ${DISK_STALL_TICKS * TICK_MS} ms`);

    const full = this.applier.state.liveBytes >= settings.quotaBytes;
    const quota = quotaWarning(settings);
    const warnings = [
      ...troubles.warnings,
      ...this.warnings.current.filter((each) => each !== quota),
      ...(full ? [quota] : []),
      ...this.disk.warnings,
    ];

    return {
      ...{ role, leader, term, followers, problems, warnings },
      commitIndex: log.commitIndex,
      appliedIndex: log.appliedIndex,
      leaderChanges: this.leaderWatch.changes,
      pendingProposals: this.proposals.count,
      leases: this.applier.leaseClock.size,
      quotaBytes: settings.quotaBytes,
      disk: this.disk.report,
      integrity: integrityOf(this.integrity, this.events.repairs),
    };
  }
}

export interface Listed extends PeerAddress {
  readonly clientUrls: readonly string[];
  readonly role: RoleName;
  /** Added as a voter, and a learner only until it has caught up. */
  readonly pendingVoter: boolean;
  readonly started: boolean;
  readonly featureLevel: number;
}

/** Lists a configuration, or before there is one the members that are expected. */
export function listOf(
  source: Configuration | readonly PeerAddress[],
  clientUrlsOf: (id: bigint) => readonly string[],
): Listed[] {
  const unheard = { role: Role.VOTER, promotion: Promotion.BY_OPERATOR, incarnation: 0n, featureLevel: 0 };
  const members =
    "members" in source ? source.members : source.map((address) => ({ ...unheard, ...address }));
  const byName = members.toSorted((a, b) => Number(a.name > b.name) - Number(a.name < b.name));
  return byName.map(({ id, name, peerUrls, role, promotion, incarnation, featureLevel }) => ({
    ...{ id, name, peerUrls, featureLevel, clientUrls: clientUrlsOf(id), role: roleName(role) },
    pendingVoter: role === Role.LEARNER && promotion === Promotion.WHEN_CAUGHT_UP,
    started: incarnation !== 0n,
  }));
}

/** The leader's view of its cluster. */
export interface Survey {
  /** How many more voters can fail with the cluster still serving. Negative once it cannot. */
  readonly tolerance: number;
  readonly members: ReadonlyMap<bigint, Surveyed>;
}

export async function surveyOf({ raft }: Context, health: Health): Promise<Survey | undefined> {
  const healthy = await health.survey();
  if (healthy === undefined) return undefined;
  const { membership, leadership, log } = raft;
  const tolerance = membership.voters.filter((id) => healthy.has(id)).length - membership.quorum;
  const lagOf = (id: bigint): number | null => {
    const matchIndex = leadership?.followers.get(id)?.matchIndex ?? log.lastIndex;
    return matchIndex === 0 ? null : log.lastIndex - matchIndex;
  };
  const members = membership.configuration.members.map(({ id }): [bigint, Surveyed] => [
    id,
    {
      healthy: healthy.has(id),
      lag: lagOf(id),
      silentMs: health.silentMs(id),
      safeToStop: membership.hasQuorum((voter) => voter !== id && healthy.has(voter)),
    },
  ]);
  return { tolerance, members: new Map(members) };
}
