import type { Flow } from "../raft/progress.js";
import { DISK_STALL_TICKS, TICK_MS } from "../raft/timing.js";
import type { Formation } from "./peer/formation.js";
import type { Replica } from "./replica.js";

export interface FollowerStatus {
  readonly id: bigint;
  readonly flow: Flow;
  /** Entries in the leader's log that are not known to be on this follower's disk. */
  readonly lag: number;
  readonly silentMs: number;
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
  /** Empty unless this member leads. */
  readonly followers: readonly FollowerStatus[];
  /** What keeps this member from serving. */
  readonly problems: string[];
  /** What an operator should see, though this member may serve. */
  readonly warnings: string[];
}

export function statusOf(replica: Replica, formation: Formation): MemberStatus {
  const { raft, settings } = replica.context;
  const { role, leader, term, log } = raft;
  const followers = [...(raft.leadership?.followers ?? [])].map(([id, { flow, matchIndex, silentTicks }]) => {
    return { id, flow, lag: log.lastIndex - matchIndex, silentMs: silentTicks * TICK_MS };
  });

  const problems: string[] = [];
  const missing = formation.missing.map(({ name, peerUrls }) => `${name} at ${peerUrls.join(" or ")}`);
  if (missing.length > 0)
    problems.push(`the cluster forms once all have started; waiting for ${missing.join(", ")}`);
  else if (replica.leaderWatch.leaderless) problems.push(`no leader: ${raft.cause}`);
  if (raft.diskStalled)
    problems.push(`a write to the disk has hung for over ${DISK_STALL_TICKS * TICK_MS} ms`);

  const warnings = replica.peers.complaints;
  const { liveBytes } = replica.applier.state;
  if (liveBytes >= settings.quotaBytes) {
    warnings.push(
      `the data takes ${liveBytes} bytes and the quota is ${settings.quotaBytes}, so writes that add to it are ` +
        "refused. Delete keys or raise --quota-backend-bytes",
    );
  }

  return {
    ...{ role, leader, term, followers, problems, warnings },
    commitIndex: log.commitIndex,
    appliedIndex: log.appliedIndex,
    leaderChanges: replica.leaderWatch.changes,
    pendingProposals: replica.proposals.count,
    leases: replica.applier.leaseClock.size,
    quotaBytes: settings.quotaBytes,
  };
}
