import { create, fromBinary, toBinary } from "@bufbuild/protobuf";
import type { Clock } from "../base/clock.js";
import type { Logger } from "../base/logger.js";
import { type Random, randomId } from "../base/random.js";
import { Log } from "../raft/log.js";
import { Membership } from "../raft/membership.js";
import { Raft } from "../raft/raft.js";
import { StateLoader } from "../state/loader.js";
import type { State } from "../state/state.js";
import type { Disk } from "../storage/disk.js";
import { Storage } from "../storage/storage.js";
import { ConfigurationSchema, IdentitySchema } from "../wire/generated/configuration_pb.js";
import { Formation } from "./peer/formation.js";
import { type Founder, spell } from "./peer/founders.js";
import type { PeerNetwork } from "./peer/network.js";
import type { Settings } from "./settings.js";

/** Everything that a member gets from outside. */
export interface MemberOptions {
  readonly name: string;
  /** Includes this member. It counts only until the data directory has stored the founders. */
  readonly initialCluster: readonly Founder[];
  readonly settings: Settings;
  readonly disk: Disk;
  readonly network: PeerNetwork;
  readonly clock: Clock;
  readonly random: Random;
  readonly logger: Logger;
  /** Told how long each write to the log took, fsync included. */
  readonly onWritten?: (durationMs: number) => void;
}

export interface Parts {
  readonly storage: Storage;
  readonly formation: Formation;
  readonly raft: Raft;
  /** As of the snapshot. The log has not been applied to it. */
  readonly state: State;
}

/** Reads a data directory, or makes a new one. */
export async function recover(options: MemberOptions): Promise<Parts> {
  const { name, initialCluster, disk, clock, random, logger, settings } = options;
  const loader = new StateLoader();
  const { storage, recovered } = await Storage.open({
    ...{ disk, clock, random, logger, segmentBytes: settings.segmentBytes },
    onSnapshotChunk: (chunk) => loader.add(chunk),
  });

  const identity = recovered.identity
    ? fromBinary(IdentitySchema, recovered.identity)
    : create(IdentitySchema, { incarnation: randomId(random) });
  if (recovered.identity === undefined) await storage.saveIdentity(toBinary(IdentitySchema, identity));
  const formation = new Formation(identity, name, initialCluster);
  const stored = spell(formation.members);
  if (formation.self.name !== name || stored !== spell(initialCluster)) {
    logger.warn(
      { name: formation.self.name, members: stored },
      "the data directory already belongs to a cluster, so --name and --initial-cluster are ignored",
    );
  }

  const { snapshot, entries, commitIndex, vote } = recovered;
  const configuration = snapshot?.configuration ?? (identity.formed ? identity.founders : undefined);
  const membership = new Membership(formation.self.id, configuration ?? create(ConfigurationSchema));
  const log = new Log(snapshot ?? { index: 0, term: 0 }, entries, commitIndex);
  return { storage, formation, raft: new Raft(membership, vote, log), state: loader.finish() };
}
