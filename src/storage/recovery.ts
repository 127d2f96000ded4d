import { create } from "@bufbuild/protobuf";
import { mark } from "../base/coverage.js";
import { type Manifest, ManifestSchema } from "../wire/generated/storage_pb.js";
import type { Directory } from "./directory.js";
import { damaged, StorageError } from "./errors.js";
import { readManifest, writeManifest } from "./manifest.js";
import { isDataName, isTemporaryName, MANIFEST_NAME, segmentName, snapshotName, VOTE_NAME } from "./names.js";
import { Replay } from "./replay.js";
import { readSnapshot, type SnapshotHeader } from "./snapshot-file.js";
import { NO_VOTE, readVote, type StoredVote } from "./vote-file.js";

export interface Findings {
  readonly manifest: Manifest;
  readonly vote: StoredVote;
  readonly snapshot: SnapshotHeader | undefined;
  readonly replay: Replay;
  readonly isNew: boolean;
  /** Files of ours that the manifest does not list. */
  readonly leftovers: readonly string[];
}

/** Reads and checks the whole directory. It only reads, so a directory that it refuses is unchanged. */
export async function examine(
  directory: Directory,
  onSnapshotChunk: (chunk: Uint8Array) => void,
): Promise<Findings> {
  const names = new Set(await directory.list());
  const isNew = !names.has(MANIFEST_NAME);
  if (isNew) checkUnused(directory.path, names);
  const manifest = isNew ? create(ManifestSchema) : await readManifest(directory);
  const listed = listedNames(manifest);
  for (const name of listed) {
    if (!names.has(name)) throw damaged(directory.path, name, "is missing");
  }
  // A crash leaves at most one segment unlisted. More would be removed as leftovers, with their entries.
  const later = segmentName((manifest.segments.at(-1)?.sequence ?? 0n) + 2n);
  if (names.has(later)) throw damaged(directory.path, MANIFEST_NAME, `is older than ${later}`);
  const vote = listed.has(VOTE_NAME) ? await readVote(directory, Number(manifest.voteSequence)) : NO_VOTE;
  const snapshot = manifest.snapshot && (await readSnapshot(directory, manifest.snapshot, onSnapshotChunk));
  const replay = new Replay(directory, snapshot ?? { index: 0, term: 0 }, Number(manifest.commitIndex));
  await replay.read(manifest.segments);
  const leftovers = [...names].filter(
    (name) => isTemporaryName(name) || (isDataName(name) && !listed.has(name)),
  );
  return { manifest, vote, snapshot, replay, isNew, leftovers };
}

/** Makes the manifest that was read durable, and removes what it does not list. */
export async function tidy(directory: Directory, { isNew, leftovers }: Findings): Promise<void> {
  // After a kill the manifest's name may be only in the page cache, and the one before needs its files.
  await directory.sync();
  for (const name of leftovers) {
    mark("storage: removed a leftover file");
    await directory.discard(name);
  }
  // An empty manifest goes first, so that data without a manifest always means a loss.
  if (isNew) await writeManifest(directory, {});
}

function checkUnused(path: string, names: ReadonlySet<string>): void {
  if ([...names].some(isDataName)) throw damaged(path, MANIFEST_NAME, "is missing");
  if (!names.has("member")) return;
  throw new StorageError(
    "foreign",
    `${path} looks like etcd's data directory, because it holds "member". Tenure cannot read etcd's files, ` +
      "and changed nothing. Give Tenure a --data-dir of its own",
  );
}

function listedNames({ segments, snapshot }: Manifest): Set<string> {
  const names = new Set(segments.map(({ sequence }) => segmentName(sequence)));
  if (segments.length > 0) names.add(VOTE_NAME);
  if (snapshot !== undefined) names.add(snapshotName(snapshot));
  return names;
}
