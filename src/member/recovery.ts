import { create, fromBinary } from "@bufbuild/protobuf";
import { present } from "../base/assert.js";
import type { Clock } from "../base/clock.js";
import type { Logger } from "../base/logger.js";
import type { Random } from "../base/random.js";
import { FEATURE_LEVEL, VERSION } from "../base/version.js";
import {
  type Configuration,
  ConfigurationSchema,
  type Ending,
  type Identity,
  IdentitySchema,
} from "../protocol/generated/configuration_pb.js";
import { Log } from "../raft/log.js";
import { Raft } from "../raft/raft.js";
import { MalformedSnapshotError, StateLoader } from "../state/loader.js";
import { State } from "../state/state.js";
import type { Disk } from "../storage/disk.js";
import { BadContent, type Damage } from "../storage/errors.js";
import type { Known } from "../storage/recovery.js";
import { Storage } from "../storage/storage.js";
import { CONTENT_CHECKS } from "./contents.js";
import { HaltError } from "./halt.js";
import type { Newcomer } from "./membership/edits.js";
import { type EntryMode, Formation } from "./peers/formation.js";
import type { Founder } from "./peers/founders.js";
import type { PeerNetwork } from "./peers/network.js";
import { identityAtStart, resumeRestored } from "./peers/restoration.js";
import type { Settings } from "./settings.js";

/** Everything that a member gets from outside. */
export interface MemberOptions {
  readonly name: string;
  /** Includes this member, at its present address. The rest counts only until it has entered a cluster. */
  readonly initialCluster: readonly Founder[];
  /** Default: "found". */
  readonly entry?: EntryMode;
  /** Other machines can reach its peer port, so it founds a cluster of one only after `init`. */
  readonly reachable?: boolean;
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

export interface Recovered {
  readonly self: Newcomer;
  readonly storage: Storage;
  readonly formation: Formation;
  readonly raft: Raft;
  /** As of the snapshot. The log has not been applied to it. */
  readonly state: State;
  /** What `storage.saveNote` last stored. */
  readonly note: Uint8Array | undefined;
  readonly mended: readonly Damage[];
}

/** Reads a data directory, or makes a new one. */
export async function recover(options: MemberOptions): Promise<Recovered> {
  const {
    name,
    initialCluster,
    disk,
    clock,
    random,
    logger,
    settings,
    entry = "found",
    reachable = false,
  } = options;
  const release = options.release ?? { version: VERSION, featureLevel: FEATURE_LEVEL };
  const loader = new StateLoader();
  let state = new State();
  const { storage, recovered } = await Storage.open({
    ...{ disk, clock, random, logger, segmentBytes: settings.segmentBytes },
    ...CONTENT_CHECKS,
    onSnapshotChunk: (chunk) => loading(() => loader.add(chunk)),
    onSnapshotEnd: () => {
      state = loading(() => loader.finish());
    },
    // What a later release wrote is not damaged for making no sense to this one.
    hasPeers: (known, { cause }) =>
      hasPeers(known) &&
      !(cause instanceof BadContent && (known.configuration?.featureLevel ?? 0) > release.featureLevel),
  });

  const stored = fromBinary(IdentitySchema, recovered.identity ?? new Uint8Array());
  const identity = await identityAtStart(stored, storage, options);
  const refusal = identity.ending ? haltFor(identity.ending) : refusalToFound(identity, entry);
  if (refusal) {
    await storage.close();
    throw refusal;
  }

  const founder = present(
    initialCluster.find((each) => each.name === name),
    "the initial cluster includes this member",
  );
  const self = {
    name,
    peerUrls: founder.peerUrls.toSorted(),
    incarnation: identity.incarnation,
    nonVoter: options.nonVoter ?? false,
    ...release,
  };
  const formation = new Formation(identity, self, initialCluster, entry, reachable);

  const { snapshot, entries, commitIndex, vote, note, mended } = recovered;
  const { loss } = storage;
  const entered = (identity.formed ? identity.configuration : undefined) ?? create(ConfigurationSchema);
  const configuration = newest(entered, snapshot?.configuration, loss && storage.configuration);
  const log = new Log(snapshot ?? { index: 0, term: 0 }, configuration, entries, commitIndex);
  const raft = new Raft(formation.id, vote, log, loss && Number(loss.term));
  resumeRestored(state, formation.identity, log.base.index);
  return { self, storage, formation, raft, state, note, mended };
}

/** A state that was wrong in memory is stored with good checksums. */
function loading<T>(step: () => T): T {
  try {
    return step();
  } catch (error) {
    throw error instanceof MalformedSnapshotError ? new BadContent(error.message) : error;
  }
}

function hasPeers(known: Known): boolean {
  const { ending, formed, configuration } = fromBinary(IdentitySchema, known.identity ?? new Uint8Array());
  if (ending) throw haltFor(ending);
  return (
    formed && configuration !== undefined && newest(configuration, known.configuration).members.length > 1
  );
}

function newest(first: Configuration, ...others: (Configuration | undefined)[]): Configuration {
  return others.reduce<Configuration>(
    (best, each) => (each && each.version > best.version ? each : best),
    first,
  );
}

function haltFor({ lost, cause }: Ending): HaltError {
  return new HaltError(lost ? "lost" : "removed", cause);
}

function refusalToFound({ told }: Identity, entry: EntryMode): HaltError | undefined {
  if (told === "" || entry !== "found") return undefined;
  return new HaltError(
    "rejected",
    `this data directory founds no cluster, but can still be used with --join. At an earlier start it learnt this: ${told}`,
  );
}
