import { create, fromBinary } from "@bufbuild/protobuf";
import { present } from "../base/assert.js";
import type { Clock } from "../base/clock.js";
import type { Logger } from "../base/logger.js";
import type { Random } from "../base/random.js";
import { FEATURE_LEVEL, VERSION } from "../base/version.js";
import { Log } from "../raft/log.js";
import { Raft } from "../raft/raft.js";
import { StateLoader } from "../state/loader.js";
import type { State } from "../state/state.js";
import type { Disk } from "../storage/disk.js";
import { Storage } from "../storage/storage.js";
import { ConfigurationSchema, IdentitySchema } from "../wire/generated/configuration_pb.js";
import { HaltError } from "./halt.js";
import type { Newcomer } from "./membership/edits.js";
import { type Entry, Formation } from "./peer/formation.js";
import type { Founder } from "./peer/founders.js";
import type { PeerNetwork } from "./peer/network.js";
import { identityAtStart } from "./peer/restoration.js";
import type { Settings } from "./settings.js";

/** Everything that a member gets from outside. */
export interface MemberOptions {
  readonly name: string;
  /** Includes this member, at its present address. The rest counts only until it has entered a cluster. */
  readonly initialCluster: readonly Founder[];
  /** Default: "found". */
  readonly entry?: Entry;
  /** Counts only when it enters a cluster. */
  readonly nonVoter?: boolean;
  /** Default: this one. */
  readonly release?: { readonly version: string; readonly featureLevel: number };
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
  readonly self: Newcomer;
  readonly storage: Storage;
  readonly formation: Formation;
  readonly raft: Raft;
  /** As of the snapshot. The log has not been applied to it. */
  readonly state: State;
  /** What `storage.saveNote` last stored. */
  readonly note: Uint8Array | undefined;
}

/** Reads a data directory, or makes a new one. */
export async function recover(options: MemberOptions): Promise<Parts> {
  const { name, initialCluster, disk, clock, random, logger, settings } = options;
  const loader = new StateLoader();
  const { storage, recovered } = await Storage.open({
    ...{ disk, clock, random, logger, segmentBytes: settings.segmentBytes },
    onSnapshotChunk: (chunk) => loader.add(chunk),
  });

  const stored = fromBinary(IdentitySchema, recovered.identity ?? new Uint8Array());
  const identity = await identityAtStart(stored, storage, options);
  if (identity.ending) {
    await storage.close();
    throw new HaltError(identity.ending.lost ? "lost" : "removed", identity.ending.cause);
  }

  const founder = present(
    initialCluster.find((each) => each.name === name),
    "the initial cluster includes this member",
  );
  const release = options.release ?? { version: VERSION, featureLevel: FEATURE_LEVEL };
  const self = {
    name,
    peerUrls: founder.peerUrls.toSorted(),
    incarnation: identity.incarnation,
    nonVoter: options.nonVoter ?? false,
    ...release,
  };
  const formation = new Formation(identity, self, initialCluster, options.entry ?? "found");

  const { snapshot, entries, commitIndex, vote, note } = recovered;
  const entered = (identity.formed ? identity.configuration : undefined) ?? create(ConfigurationSchema);
  const configuration =
    snapshot && snapshot.configuration.version > entered.version ? snapshot.configuration : entered;
  const log = new Log(snapshot ?? { index: 0, term: 0 }, configuration, entries, commitIndex);
  return { self, storage, formation, raft: new Raft(formation.id, vote, log), state: loader.finish(), note };
}
