import { type Configuration, type MemberRecord, Role } from "../../protocol/generated/configuration_pb.js";
import { labelOf, recordIn } from "../membership/edits.js";

const ROLES: Readonly<Record<Role, string>> = {
  [Role.UNSPECIFIED]: "a member",
  [Role.VOTER]: "a voter",
  [Role.LEARNER]: "a learner",
  [Role.NON_VOTER]: "a non-voter",
};

/** A change of membership in words. Each is about one member. */
export function describeChange(
  before: Configuration,
  after: Configuration,
): { member: string; summary: string } {
  for (const record of [...after.members, ...before.members]) {
    const what = fateOf(recordIn(before, record.id), recordIn(after, record.id));
    if (what) return { member: labelOf(record), summary: `${labelOf(record)} ${what}` };
  }
  return { member: "", summary: `the configuration went to version ${after.version}` };
}

function fateOf(was: MemberRecord | undefined, now: MemberRecord | undefined): string | undefined {
  if (now === undefined) return "was removed";
  if (now.incarnation !== (was?.incarnation ?? 0n)) return `joined as ${ROLES[now.role]}`;
  if (was === undefined) return `was added as ${ROLES[now.role]}, at ${now.peerUrls.join(", ")}`;
  if (was.role !== now.role) return `became ${ROLES[now.role]}`;
  const changes = [
    was.name !== now.name && `was renamed from ${was.name}`,
    was.peerUrls.join() !== now.peerUrls.join() && `moved to ${now.peerUrls.join(", ")}`,
    was.featureLevel !== now.featureLevel && `went to feature level ${now.featureLevel}`,
  ];
  return changes.filter(Boolean).join(" and ") || undefined;
}
