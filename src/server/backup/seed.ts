// Turns a backup into a founder's data directory.
import { createHash } from "node:crypto";
import { create, toBinary } from "@bufbuild/protobuf";
import type { Clock } from "../../base/clock.js";
import { OptionError } from "../../base/errors.js";
import { silentLogger } from "../../base/logger.js";
import type { Random } from "../../base/random.js";
import { FEATURE_LEVEL, VERSION } from "../../base/version.js";
import type { Founder } from "../../member/peers/founders.js";
import { founderRecords } from "../../member/peers/restoration.js";
import { revisionAt } from "../../member/writes/cluster-clock.js";
import { BackupError } from "../../protocol/backup.js";
import type { BackupSummary } from "../../protocol/generated/backup_pb.js";
import {
  ConfigurationSchema,
  IdentitySchema,
  type Restoration,
  RestorationSchema,
} from "../../protocol/generated/configuration_pb.js";
import { JUMP_MAX } from "../../state/jumps.js";
import type { Disk } from "../../storage/disk.js";
import { isOwnName, isTemporaryName, RESTORING_NAME } from "../../storage/names.js";
import { Storage } from "../../storage/storage.js";
import type { Backup, Progress } from "./file.js";

export interface Plan {
  readonly founders: readonly Founder[];
  /** The operator's choice. Default: the clock's. */
  readonly revision?: bigint | undefined;
  readonly clock: Clock;
}

/** Throws if this backup cannot be restored so. The fingerprint is left to `seed`. */
export function planRestoration(summary: BackupSummary, { founders, revision, clock }: Plan): Restoration {
  if (summary.featureLevel > FEATURE_LEVEL) {
    throw new BackupError(
      `the backup is of a cluster at feature level ${summary.featureLevel}, and Tenure ${VERSION} is at level ` +
        `${FEATURE_LEVEL}. Restore it with the release that wrote it, or a later one`,
    );
  }
  const first = revision ?? revisionAt(clock.wallMs());
  const [kind, last] =
    summary.consulIndex > summary.revision
      ? ["Consul index", summary.consulIndex]
      : ["revision", summary.revision];
  if (first <= last || first > JUMP_MAX) {
    const needed = `above the backup's ${kind}, ${last}, and at most ${JUMP_MAX}`;
    if (revision !== undefined) throw new OptionError(`--revision must be ${needed}`);
    throw new BackupError(
      `this machine's clock gives the revision ${first}, which is not ${needed}. Set the clock, or give a ` +
        "--revision above every token that was ever issued",
    );
  }
  return create(RestorationSchema, {
    ...{ sourceCluster: summary.cluster, sourceRevision: summary.revision, index: summary.index },
    ...{ featureLevel: summary.featureLevel, founders: founderRecords(founders) },
    ...{ revision: first, chosen: revision !== undefined },
  });
}

/**
 * Marks a disk that is empty, or holds an unfinished restore, so that no member starts on it until `seed` is done. A
 * member that did would found an empty cluster. Whatever an earlier restore had written is removed.
 */
export async function reserve(disk: Disk): Promise<void> {
  const names = await disk.list();
  if (!names.includes(RESTORING_NAME)) await (await disk.create(RESTORING_NAME)).close();
  await disk.syncDirectory();
  for (const name of names) if (isOwnName(name) || isTemporaryName(name)) await disk.remove(name);
  await disk.syncDirectory();
}

/** The backup becomes the snapshot of a reserved disk, at its own index, so the indexes that leases remember stay in the past. */
export async function seed(
  backup: Backup,
  restoration: Restoration,
  target: { readonly disk: Disk; readonly clock: Clock; readonly random: Random },
  progress?: Progress,
): Promise<void> {
  const { storage } = await Storage.open({
    ...target,
    logger: silentLogger,
    restoring: true,
    onSnapshotChunk() {},
  });
  try {
    const { cluster, index, term } = backup.summary;
    const position = { index: Number(index), term: Number(term) };
    const hash = createHash("sha256").update(`${cluster}/${index}/${term}/`);
    const writer = await storage.beginSnapshot({ ...position, configuration: create(ConfigurationSchema) });
    let bytes = 0;
    for await (const chunk of backup.chunks()) {
      hash.update(chunk);
      await writer.write(chunk);
      bytes += chunk.length;
      progress?.(bytes);
    }
    await writer.commit();
    await storage.write({ restartAfter: position, entries: [], commitIndex: position.index });
    const fingerprint = hash.digest().readBigUInt64BE();
    const identity = create(IdentitySchema, { restoration: { ...restoration, fingerprint } });
    await storage.saveIdentity(toBinary(IdentitySchema, identity));
  } finally {
    await storage.close();
  }
  await target.disk.remove(RESTORING_NAME);
  await target.disk.syncDirectory();
}
