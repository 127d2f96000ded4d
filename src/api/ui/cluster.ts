import { hex } from "../../base/hex.js";
import { labelOf } from "../../member/membership/edits.js";
import type { Listed, MemberStatus } from "../../member/status.js";
import { COMPARISON_RESULTS } from "../../protocol/admin.js";
import type { ClusterView, Finding, MemberView } from "../../protocol/dashboard.js";
import type { Observation, StatusReply } from "../../protocol/generated/peer_pb.js";
import type { UiMember } from "./member.js";
import { verdictOf } from "./verdict.js";

/** A leader that has heard nothing for longer is not merely waiting for a slow member. */
const SILENT_FROM_MS = 1000;
/** Committed entries that a member may have yet to apply before it counts as behind. */
const UNAPPLIED_MAX = 10_000;
const QUOTA_WARNING_SHARE = 0.8;

/** The cluster as this member can see it now. It waits for no quorum. */
export async function clusterView(member: UiMember): Promise<ClusterView> {
  const conditions = await member.statusPoll.call();
  const status = member.status();
  const listed = member.members();
  // A deposed leader may not know it yet.
  const [leaderId = status.leader, report] =
    [...conditions]
      .filter(([, { observations, term }]) => observations.length > 0 && term >= status.term)
      .sort(([, a], [, b]) => Number(b.term - a.term))[0] ?? [];

  const members = listed.map((each): MemberView => {
    const own = conditions.get(each.id);
    const observed = report?.observations.find(({ member }) => member === each.id);
    const alarms = status.integrity.alarms.filter((alarm) => alarm.member === hex(each.id));
    return {
      ...{ name: labelOf(each), id: hex(each.id), role: each.role, clientUrls: each.clientUrls },
      leads: each.id === leaderId,
      health: healthOf(each, own, observed, each.id === leaderId),
      lag: observed?.lag === undefined ? null : Number(observed.lag),
      silentMs: observed ? Number(observed.silentMs) : null,
      version: own?.version ?? null,
      digest: COMPARISON_RESULTS.find((result) => result === own?.digest) ?? null,
      scrub: COMPARISON_RESULTS.find((result) => result === own?.scrub) ?? null,
      alarms: alarms.map(({ kind }) => kind),
    };
  });
  const said = listed.flatMap((each): Finding[] => {
    const { problems = [], warnings = [] } = conditions.get(each.id) ?? {};
    const finding = (severity: Finding["severity"]) => (text: string) => ({
      severity,
      members: [labelOf(each)],
      text,
    });
    return [...problems.map(finding("critical")), ...warnings.map(finding("warning"))];
  });

  const voters = members.filter(({ role }) => role === "voter");
  const quorum = Math.floor(voters.length / 2) + 1;
  const facts = {
    member: member.name,
    cluster: member.formed ? hex(member.clusterId) : null,
    leader: members.find(({ leads }) => leads)?.name ?? null,
    tolerance: report ? voters.filter(({ health }) => health === "healthy").length - quorum : null,
    members,
  };
  const self = members.find(({ id }) => id === hex(member.id));
  return {
    ...facts,
    verdict: verdictOf({ ...facts, quorum }, said),
    staleness: stalenessOf(member, status, self),
    revision: String(member.state.revision),
    dataBytes: member.state.liveBytes,
    ...{ term: status.term, quotaBytes: status.quotaBytes, leases: status.leases },
  };
}

function healthOf(
  { started }: Listed,
  own: StatusReply | undefined,
  observed: Observation | undefined,
  leads: boolean,
): MemberView["health"] {
  if (own?.alarms.includes("quarantined")) return "quarantined";
  if (own?.problems.length) return "not-serving";
  if (observed?.healthy) return "healthy";
  if (!own && !started) return "not-started";
  if (observed) return observed.silentMs >= SILENT_FROM_MS || !own ? "silent" : "behind";
  return own || leads ? "unknown" : "silent";
}

export function quotaWarnings({ state, settings: { quotaBytes, quotaNotice } }: UiMember): string[] {
  const notices = quotaNotice ? [quotaNotice] : [];
  const share = state.liveBytes / quotaBytes;
  if (share < QUOTA_WARNING_SHARE || share >= 1) return notices;
  return [
    ...notices,
    `the data takes ${Math.floor(share * 100)}% of the quota. Delete keys or raise --quota-backend-bytes`,
  ];
}

function stalenessOf(member: UiMember, status: MemberStatus, self: MemberView | undefined): string | null {
  if (status.integrity.quarantined) return "is quarantined";
  if (member.inDoubt) return "has a state that is in doubt";
  if (member.withdrawn) return "is getting its log back";
  if (member.diskStalled) return "cannot write to its disk";
  if (status.leader === 0n) return "has no leader";
  const unapplied = status.commitIndex - status.appliedIndex;
  const behind = self?.health === "behind" || self?.health === "silent" || unapplied > UNAPPLIED_MAX;
  return behind ? "is behind the leader" : null;
}
