// What a start does with damage that other members can make good.
import { create } from "@bufbuild/protobuf";
import { mark } from "../base/coverage.js";
import { LossSchema, type Manifest } from "../protocol/generated/storage_pb.js";
import type { Directory } from "./directory.js";
import type { Damage } from "./errors.js";
import { asideName, isAsideName, isDataName, MANIFEST_NAME, sequenceIn, snapshotName } from "./names.js";
import { type Findings, listedNames } from "./recovery.js";

/**
 * Renames what can no longer be used, and returns what the next manifest must say. Until that is written
 * the directory stays damaged, so a crash only makes the next start do this again.
 */
export async function setAside(directory: Directory, findings: Findings, damage: Damage): Promise<Manifest> {
  const { manifest, names, vote } = findings;
  const unlisted = damage.file === MANIFEST_NAME;
  const snapshot = findings.snapshot && manifest.snapshot;
  mark(`storage: lost its ${unlisted ? "manifest" : snapshot || !manifest.snapshot ? "log" : "snapshot"}`);
  const unusable = names.filter(
    (name) =>
      (unlisted ? isDataName(name) : listedNames(manifest).includes(name)) &&
      name !== (snapshot && snapshotName(snapshot)),
  );
  if (manifest.loss) {
    // These came from the others since the first loss, whose files are the ones worth keeping.
    mark("storage: damaged again before it had caught up");
    for (const name of unusable) await directory.discard(name);
  } else {
    // Only the manifest has the salts, without which nobody could read the log.
    if (names.includes(MANIFEST_NAME))
      await directory.replace(asideName(MANIFEST_NAME), await directory.readWhole(MANIFEST_NAME));
    for (const name of unusable) await directory.rename(name, asideName(name));
  }
  const loss = create(LossSchema, { term: BigInt(vote.vote.term), cause: damage.summary });
  return { ...manifest, snapshot, loss };
}

/** A new segment must not take the name of one that is listed or was set aside. */
export function lastSequence({ manifest, names, damage }: Findings): number {
  if (damage?.file === MANIFEST_NAME)
    return names.reduce((last, name) => Math.max(last, sequenceIn(name)), 0);
  return Number(manifest.segments.at(-1)?.sequence ?? 0);
}

export async function discardAside(directory: Directory): Promise<void> {
  for (const name of (await directory.list()).filter(isAsideName)) await directory.discard(name);
}
