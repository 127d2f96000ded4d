import { create } from "@bufbuild/protobuf";
import { mark } from "../base/coverage.js";
import { type Manifest, ManifestSchema } from "../protocol/generated/storage_pb.js";
import type { Directory } from "./directory.js";
import { Damage, orDamage, StorageError } from "./errors.js";
import { encodeManifest, type ManifestCheck, readManifest } from "./manifest.js";
import {
  IDENTITY_NAME,
  isAsideName,
  isDataName,
  isOwnName,
  isTemporaryName,
  MANIFEST_NAME,
  RESTORING_NAME,
  segmentName,
  snapshotName,
} from "./names.js";
import { type EntryCheck, Replay } from "./replay.js";
import { readSnapshot, type SnapshotHeader } from "./snapshot-file.js";
import { NO_VOTE, readVote, type StoredVote } from "./vote-file.js";

export interface Findings {
  readonly manifest: Manifest;
  readonly vote: StoredVote;
  readonly snapshot: SnapshotHeader | undefined;
  readonly replay: Replay;
  readonly names: readonly string[];
  /** Damage to a file that has a twin. Every start writes those anew. */
  readonly mended: readonly Damage[];
  /** Damage that costs the log, and the snapshot too unless that is given above. */
  readonly damage: Damage | undefined;
}

/** What outlasts damage to any one file. */
export type Known = Pick<Manifest, "identity" | "configuration">;

export interface Inspection {
  /** Called after the snapshot's last chunk. */
  onSnapshotEnd?(): void;
  /** Whether other members can give back what damage has taken. If not, damage is refused. */
  hasPeers?(known: Known, damage: Damage): boolean;
  /** For a reader that will never vote as this member, and so need not mind what became of its vote. */
  readonly withoutVote?: boolean;
  /** For the restore that is filling the directory. */
  readonly restoring?: boolean;
  /** What these two refuse is damage. */
  readonly checkManifest?: ManifestCheck;
  readonly checkEntry?: EntryCheck;
}

const START = { index: 0, term: 0 };

/** Reads and checks the whole directory. It only reads, so a directory that it refuses is unchanged. */
export async function examine(
  directory: Directory,
  onSnapshotChunk: (chunk: Uint8Array) => void,
  { onSnapshotEnd, hasPeers, withoutVote, restoring, checkManifest, checkEntry }: Inspection = {},
): Promise<Findings> {
  const names = await directory.list();
  if (!restoring && names.includes(RESTORING_NAME)) throw unfinishedRestore(directory.path);
  const mended: Damage[] = [];
  let { manifest, damage } = await findManifest(directory, names, mended, checkManifest);
  const tolerate = async <T>(reading: Promise<T>): Promise<T | undefined> => {
    const found = await orDamage(reading);
    if (!(found instanceof Damage)) return found;
    if (!hasPeers?.(manifest, found)) throw found;
    damage = found;
    return undefined;
  };
  if (damage) await tolerate(Promise.reject(damage));

  const hasVote = !withoutVote && (manifest.segments.length > 0 || damage !== undefined);
  const vote = hasVote ? await readVote(directory, Number(manifest.voteSequence), mended) : NO_VOTE;
  const snapshot =
    manifest.snapshot &&
    (await tolerate(readSnapshot(directory, manifest.snapshot, onSnapshotChunk, onSnapshotEnd)));
  const read = new Replay(directory, snapshot ?? START, Number(manifest.commitIndex), checkEntry);
  if (!damage) await tolerate(read.read(manifest.segments));
  const replay = damage ? new Replay(directory, snapshot ?? START, 0) : read;
  return { manifest, vote, snapshot, replay, names, mended, damage };
}

/** Makes the manifest that was read durable, and removes what it does not list. */
export async function tidy(directory: Directory, { manifest, names, damage }: Findings): Promise<void> {
  // After a kill the manifest's name may be only in the page cache, and the one before needs its files.
  await directory.sync();
  const listed = listedNames(manifest);
  const isLeftover = (name: string): boolean => {
    if (isAsideName(name)) return !damage && !manifest.loss;
    // With the manifest gone, nobody can tell.
    if (isDataName(name)) return !listed.includes(name) && damage?.file !== MANIFEST_NAME;
    return isTemporaryName(name);
  };
  for (const name of names.filter(isLeftover)) {
    mark("storage: removed a leftover file");
    await directory.discard(name);
  }
  if (damage || names.includes(MANIFEST_NAME)) return;
  // An empty manifest goes first, so that data without a manifest always means a loss.
  await directory.replace(MANIFEST_NAME, encodeManifest({}));
  await directory.sync();
}

export function listedNames({ segments, snapshot }: Manifest): string[] {
  return [
    ...segments.map(({ sequence }) => segmentName(sequence)),
    ...(snapshot ? [snapshotName(snapshot)] : []),
  ];
}

/** If the manifest is damaged, the identity file stands in for it. */
async function findManifest(
  directory: Directory,
  names: readonly string[],
  mended: Damage[],
  check: ManifestCheck | undefined,
): Promise<{ manifest: Manifest; damage?: Damage }> {
  if (!names.some(isOwnName)) {
    if (names.includes("member")) throw foreign(directory.path);
    return { manifest: create(ManifestSchema) };
  }
  const manifest = await orDamage(readManifest(directory, MANIFEST_NAME, check));
  const spare = await orDamage(readManifest(directory, IDENTITY_NAME, check));
  if (manifest instanceof Damage) {
    if (spare instanceof Damage) throw manifest;
    return { manifest: spare, damage: manifest };
  }
  if (spare instanceof Damage && manifest.segments.length > 0) mended.push(spare);
  // A crash leaves at most one segment unlisted. More would be removed as leftovers, with their entries.
  const later = segmentName((manifest.segments.at(-1)?.sequence ?? 0n) + 2n);
  if (names.includes(later)) throw new Damage(directory.path, MANIFEST_NAME, `is older than ${later}`);
  return { manifest };
}

function foreign(path: string): StorageError {
  return new StorageError(
    "foreign",
    `${path} looks like etcd's data directory, because it holds "member". Tenure cannot read etcd's files, ` +
      "and changed nothing. Give Tenure a --data-dir of its own",
  );
}

function unfinishedRestore(path: string): StorageError {
  return new StorageError(
    "unfinished-restore",
    `a restore into this data directory did not finish. Run \`tenure snapshot restore\` again, or delete ${path} ` +
      "to start with no data",
  );
}
