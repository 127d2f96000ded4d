// Reads a stopped member's data directory as a backup, and changes nothing in it.
import { create, fromBinary } from "@bufbuild/protobuf";
import { summarise } from "../../api/etcd/snapshot.js";
import { silentLogger } from "../../base/logger.js";
import { VERSION } from "../../base/version.js";
import { CONTENT_CHECKS, commandIn } from "../../member/contents.js";
import { resumeRestored } from "../../member/peers/restoration.js";
import { BackupError } from "../../protocol/backup.js";
import { BackupSummarySchema } from "../../protocol/generated/backup_pb.js";
import {
  ConfigurationSchema,
  type Identity,
  IdentitySchema,
} from "../../protocol/generated/configuration_pb.js";
import { IntegrityNoteSchema } from "../../protocol/generated/integrity_pb.js";
import { type Entry, EntryKind } from "../../raft/durable.js";
import { StateLoader } from "../../state/loader.js";
import { operationOf } from "../../state/operation.js";
import { Refusal } from "../../state/refusal.js";
import type { State } from "../../state/state.js";
import { Directory } from "../../storage/directory.js";
import type { Disk } from "../../storage/disk.js";
import { examine } from "../../storage/recovery.js";
import type { Backup, Progress } from "./file.js";

export interface Survivor extends Backup {
  /** Why this directory may be a worse choice than another's. */
  readonly doubts: readonly string[];
}

/**
 * Applies the whole log, even past what the member knew to be committed. A leader may have acknowledged those
 * entries, and if it had not, their clients were told that the outcome is unknown.
 */
export async function readSurvivor(disk: Disk, progress?: Progress): Promise<Survivor> {
  const loader = new StateLoader();
  const directory = new Directory(disk, () => 0, silentLogger);
  let bytes = 0;
  const load = (chunk: Uint8Array): void => {
    loader.add(chunk);
    bytes += chunk.length;
    progress?.(bytes);
  };
  const inspection = { ...CONTENT_CHECKS, withoutVote: true };
  const { manifest, snapshot, replay } = await examine(directory, load, inspection).finally(() =>
    directory.closeFiles(),
  );
  const identity = fromBinary(IdentitySchema, manifest.identity ?? new Uint8Array());
  const last = replay.entries.at(-1) ?? snapshot;
  if (manifest.loss) {
    throw new BackupError(
      `${disk.path} was damaged (${manifest.loss.cause}) and has not been repaired. Name another member's directory, or a backup file`,
    );
  }
  if (!identity.formed || last === undefined) {
    throw new BackupError(
      `${disk.path} is not the data directory of a member that has served. Name such a directory, or a backup file`,
    );
  }

  const state = loader.finish();
  resumeRestored(state, identity, replay.base.index);
  let featureLevel = Math.max(...[identity, snapshot].map((each) => each?.configuration?.featureLevel ?? 0));
  for (const entry of replay.entries) {
    if (entry.kind === EntryKind.CONFIGURATION)
      featureLevel = Math.max(featureLevel, fromBinary(ConfigurationSchema, entry.data).featureLevel);
    else if (entry.kind !== EntryKind.NOOP) apply(state, entry, disk.path);
  }
  const summary = create(BackupSummarySchema, {
    ...summarise(state),
    ...{ cluster: identity.cluster, index: BigInt(last.index), term: BigInt(last.term), featureLevel },
  });
  return { summary, doubts: [...doubtsAbout(identity, manifest.note)], chunks: () => state.snapshot() };
}

/** These do not refuse it, as it may be the only survivor. */
function* doubtsAbout({ ending }: Identity, note: Uint8Array = new Uint8Array()): Generator<string> {
  const { quarantine, disputed } = fromBinary(IntegrityNoteSchema, note);
  if (ending) yield "its member had left the cluster, and got no writes after that";
  if (quarantine)
    yield `its state differed from the others' at index ${quarantine.index}, and was not repaired`;
  else if (disputed) yield "the members' states differed, with no majority to say whose is right";
}

function apply(state: State, entry: Entry, path: string): void {
  const { index } = entry;
  const command = commandIn(entry);
  const operation = command && operationOf(command);
  if (operation === undefined) {
    throw new BackupError(
      `log entry ${index} of ${path} was written by a later release than this one (${VERSION}) or is damaged. Restore with that release, or from another source`,
    );
  }
  try {
    state.apply(index, operation);
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
  }
  while (state.sweep());
}
