// How founders that were restored from a backup come to one state. Each proposes a revision when it first
// starts, and all begin at the highest. That is settled while the cluster forms, so before Raft begins.
import { create, toBinary } from "@bufbuild/protobuf";
import type { Clock } from "../../base/clock.js";
import { OptionError } from "../../base/errors.js";
import { hex } from "../../base/hex.js";
import { type Random, randomId } from "../../base/random.js";
import {
  type Identity,
  IdentitySchema,
  MemberRecordSchema,
  type Restoration,
} from "../../protocol/generated/configuration_pb.js";
import type { Frame } from "../../protocol/generated/peer_pb.js";
import { JUMP_MAX } from "../../state/jumps.js";
import type { State } from "../../state/state.js";
import type { Storage } from "../../storage/storage.js";
import { revisionAt } from "../writes/cluster-clock.js";
import { type Founder, spell } from "./founders.js";

interface Start {
  readonly name: string;
  readonly initialCluster: readonly Founder[];
  readonly entry?: string;
  readonly clock: Clock;
  readonly random: Random;
}

/**
 * Completes an identity at its directory's first start, and returns any other as it is. The clock is read
 * now and not only at the restore, because a restored directory may wait, or be copied, while another serves.
 */
export async function identityAtStart(stored: Identity, storage: Storage, start: Start): Promise<Identity> {
  const { restoration } = stored;
  const fault = restoration && !stored.formed ? faultInFlags(restoration, start) : undefined;
  if (fault !== undefined) {
    await storage.close();
    throw new OptionError(fault);
  }
  if (stored.incarnation !== 0n || stored.ending) return stored;
  const identity = { ...stored, incarnation: randomId(start.random) };
  if (restoration && !restoration.chosen) {
    const now = revisionAt(start.clock.wallMs());
    if (now > restoration.revision && now <= JUMP_MAX)
      identity.restoration = { ...restoration, revision: now };
  }
  await storage.saveIdentity(toBinary(IdentitySchema, identity));
  return identity;
}

/** Jumps a state that was loaded from the snapshot at this index, if that is still the backup. */
export function resumeRestored(state: State, { restoration }: Identity, index: number): void {
  if (restoration && Number(restoration.index) === index) state.beginAt(restoration.revision);
}

/** Undefined for a lone founder, whose name and address concern nobody else and so follow its flags. */
export function foundersOf(restoration: Restoration | undefined): readonly Founder[] | undefined {
  return restoration && restoration.founders.length > 1 ? restoration.founders : undefined;
}

export function founderRecords(founders: readonly Founder[]): Restoration["founders"] {
  return founders.map(({ name, peerUrls }) => create(MemberRecordSchema, { name, peerUrls: [...peerUrls] }));
}

/** A founder that has agreed already says the highest in place of its own, which changes no result. */
export function agree(own: Restoration, greetings: Iterable<Frame>): Restoration {
  let { revision } = own;
  for (const { body } of greetings) {
    const proposed = (body.case === "hello" && body.value.restoration?.revision) || 0n;
    if (proposed > revision) revision = proposed;
  }
  return { ...own, revision };
}

type Brought = readonly [name: string, restoration: Restoration | undefined];

export function differentBackups(one: Brought, other: Brought): string | undefined {
  if (one[1]?.fingerprint === other[1]?.fingerprint) return undefined;
  const tell = ([name, backup]: Brought): string =>
    backup
      ? `${name} was restored from revision ${backup.sourceRevision} of cluster ${hex(backup.sourceCluster)} ` +
        `(fingerprint ${hex(backup.fingerprint)})`
      : `${name} was not restored`;
  return (
    `the founders hold different data: ${[one, other].map(tell).sort().join(", and ")}. Restore the same ` +
    "backup for every founder, each into an empty data directory"
  );
}

/** Why a restored member refuses a member of another cluster. */
export function replaced({ about, from, cluster }: Frame, sourceCluster: bigint): string {
  const name = JSON.stringify(about?.name ?? hex(from));
  const source = cluster === sourceCluster ? "that cluster" : `cluster ${hex(sourceCluster)}`;
  return (
    `${name} is of cluster ${hex(cluster)}, and the member that it reached was restored from a backup of ` +
    `${source}, which founds a new one. ${whatToDo(cluster)}`
  );
}

/** Why a member of a formed cluster refuses a restored founder. */
export function restoredBeside(name: string, cluster: bigint): string {
  return (
    `${JSON.stringify(name)} was restored from a backup to found a new cluster, and the member that it ` +
    `reached is of cluster ${hex(cluster)}. ${whatToDo(cluster)}`
  );
}

/** What a lone founder concludes when a restored one counts on it. */
export function notRestored(sender: string, name: string): string {
  return (
    `${JSON.stringify(sender)} was restored from a backup to found a cluster with "${name}", and the data directory ` +
    `of "${name}" was not. Empty it, and restore the same backup into it`
  );
}

function whatToDo(cluster: bigint): string {
  return (
    `If the restore replaces cluster ${hex(cluster)}, stop every member of that for good. If not, stop the ` +
    "restored member: a single member is replaced with --join CLIENT_URL, on an empty data directory"
  );
}

function faultInFlags(
  restoration: Restoration,
  { name, initialCluster, entry = "found" }: Start,
): string | undefined {
  if (entry !== "found") {
    return (
      "this data directory was restored from a backup, so it founds a cluster and cannot enter one. Start it " +
      "without --join, --non-voter and --initial-cluster-state existing, or join on an empty directory"
    );
  }
  const founders = foundersOf(restoration);
  const listed = initialCluster.length > 1 ? founders : founders?.filter((each) => each.name === name);
  if (listed ? spell(listed) === spell(initialCluster) : initialCluster.length === 1) return undefined;
  return (
    `this data directory was restored for the cluster ${spell(restoration.founders)}, and the flags say ` +
    `${spell(initialCluster)}. Start it with the name and peer flags of the restore, or restore again`
  );
}
