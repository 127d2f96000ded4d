// Whom a member of a formed cluster turns away, and why. Each cause is worded to suit both sides' logs.

import { hex } from "../../base/hex.js";
import type { Configuration, Identity, MemberRecord } from "../../protocol/generated/configuration_pb.js";
import { type About, type Frame, Rejection_Kind as Kind } from "../../protocol/generated/peer_pb.js";
import { howToRejoin } from "../halt.js";
import { labelOf, recordIn, tooOld } from "../membership/edits.js";
import { spell } from "./founders.js";
import { replaced, restoredBeside } from "./restoration.js";

export interface RejectionReason {
  readonly kind: Kind;
  readonly cause: string;
  /** The sender is a member, and only has the wrong address. */
  readonly misaddressed?: boolean;
}

export function removed(name: string, cluster: bigint): RejectionReason {
  return {
    kind: Kind.REMOVED,
    cause:
      `${name} has been removed from cluster ${hex(cluster)}. To come back as a new member, start it on an ` +
      "empty data directory with --join CLIENT_URL",
  };
}

export function lost(name: string): RejectionReason {
  return {
    kind: Kind.LOST,
    cause:
      `${name} no longer has log entries that it acknowledged: its data directory is an old copy, or its disk ` +
      `lost writes. It must not vote again. ${howToRejoin(name)}`,
  };
}

export function copy({ about, from }: Frame, record: MemberRecord | undefined): RejectionReason {
  const name = record ? labelOf(record) : hex(from);
  const where = about ? ` at ${about.peerUrls.join()}` : "";
  return {
    kind: Kind.COPY,
    cause:
      `member ${name} is already running, so the process${where} has a copy of its data directory. The original ` +
      "is kept. To make the copy a member of its own, start it on an empty directory with --join CLIENT_URL",
  };
}

export function forked(name: string): RejectionReason {
  return {
    kind: Kind.FORKED,
    cause:
      `the data directory of ${name} is an old copy, from when it was its cluster's only voter. Whatever was written ` +
      `to it since it started is not in the cluster. ${howToRejoin(name)}`,
  };
}

/** What a founder concludes when another cluster calls it by its id, which comes from its name and address. */
export function wiped(name: string, cluster: bigint): string {
  return (
    `cluster ${hex(cluster)} has a member "${name}" at this address, and this data directory is not that ` +
    `member's: it was wiped or replaced. ${howToRejoin(name)}. If that cluster is no longer wanted, stop its members ` +
    "and empty this directory"
  );
}

/** For a data directory that is in no cluster, and that this one has no place for. */
export function stranger(
  { name, peerUrls }: About,
  committed: Configuration,
  cluster: bigint,
): RejectionReason {
  const former = committed.members.find(
    (member) =>
      member.incarnation !== 0n &&
      (member.name === name || member.peerUrls.some((url) => peerUrls.includes(url))),
  );
  const cause = former
    ? `cluster ${hex(cluster)} has a member "${former.name}" at ${former.peerUrls.join()}, and the data directory ` +
      `of ${JSON.stringify(name)} is not that member's: it was wiped or replaced. ${howToRejoin(former.name)}`
    : `${JSON.stringify(name)} at ${peerUrls.join()} is not a member of cluster ${hex(cluster)}, which has formed ` +
      `with ${listOf(committed.members)}. Correct --initial-cluster, or start it with --join CLIENT_URL`;
  return { kind: Kind.STRANGER, cause };
}

export function outdated(
  { about, featureLevel, from }: Frame,
  committed: Configuration,
): RejectionReason | undefined {
  if (featureLevel >= committed.featureLevel) return undefined;
  const { name = hex(from), version = "of an earlier release" } = about ?? {};
  return { kind: Kind.TOO_OLD, cause: tooOld({ name, version, featureLevel }, committed.featureLevel) };
}

/** A sender of this cluster that the configuration does not name is let in: this member may be the one behind. */
export function reasonToReject(
  frame: Frame,
  self: Identity,
  committed: Configuration,
): RejectionReason | undefined {
  const { from, to, cluster, incarnation, about } = frame;
  const record = recordIn(committed, from);
  const name = about?.name ?? (record ? labelOf(record) : hex(from));
  // A founder's greeting from before it stored the list can still be on its way.
  const earlyGreeting = cluster === 0n && frame.body.case === "hello" && record?.incarnation === incarnation;
  const foreign = cluster !== self.cluster && !earlyGreeting;
  if (foreign && frame.body.case === "hello" && frame.body.value.restoration)
    return mismatch(restoredBeside(name, self.cluster));
  if (foreign && cluster !== 0n && committed.restoredFrom !== 0n)
    return mismatch(replaced(frame, committed.restoredFrom));
  if (cluster === 0n && !earlyGreeting && about) return stranger(about, committed, self.cluster);
  if (foreign) {
    return mismatch(
      `${JSON.stringify(name)} is of cluster ${hex(cluster)}, and the member that it reached is of cluster ` +
        `${hex(self.cluster)}. Check their peer URLs, and whether one of their data directories was wiped`,
    );
  }
  if (record === undefined && about && committed.version > about.since) return removed(name, cluster);
  if (record && ![0n, incarnation].includes(record.incarnation)) {
    return mismatch(
      `two data directories claim to be member ${hex(from)}. Stop the one that was wiped or replaced`,
    );
  }
  if (to !== self.member || from === self.member) {
    const cause = `what ${name} sent to member ${hex(to)} reached member ${hex(self.member)}, which has its address now`;
    return { ...mismatch(cause), misaddressed: from !== self.member };
  }
  return outdated(frame, committed);
}

function mismatch(cause: string): RejectionReason {
  return { kind: Kind.MISMATCH, cause };
}

function listOf(members: readonly MemberRecord[]): string {
  return spell(members.map((member) => ({ name: labelOf(member), peerUrls: member.peerUrls })));
}
