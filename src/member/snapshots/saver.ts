import { mark } from "../../base/coverage.js";
import { messageOf } from "../../base/errors.js";
import type { Log } from "../../raft/log.js";
import { StorageError } from "../../storage/errors.js";
import type { SnapshotHeader, Storage } from "../../storage/storage.js";
import type { Applier } from "../applier.js";
import type { Context } from "../context.js";
import type { IntegrityStatus } from "../integrity/status.js";

const RETRY_AFTER_MS = 10_000;

export interface OutgoingSnapshot {
  readonly header: SnapshotHeader;
  readonly chunks: Iterator<Uint8Array>;
}

export function appliedHeader(log: Log): SnapshotHeader {
  return { ...log.positionAt(log.appliedIndex), configuration: log.configurations.at(log.appliedIndex) };
}

/** The state as it is now, to be read out in slices while later entries are applied. */
export function freeze({ raft }: Context, { state }: Applier): OutgoingSnapshot {
  return { header: appliedHeader(raft.log), chunks: state.snapshot() };
}

/** A snapshot that does not fit costs nothing but itself. Any other failure of the disk ends the member. */
export function snapshotFailed({ logger, fail }: Context, error: unknown): void {
  const kind = error instanceof StorageError ? error.kind : undefined;
  if (kind === "outdated") mark("snapshot: outdated by a repair");
  else if (kind !== "full") fail(error);
  else {
    mark("snapshot: disk full");
    logger.warn({ cause: messageOf(error) }, "could not store a snapshot; will try again");
  }
}

/** Takes this member's own snapshots, which bound its log on disk and its time to restart. */
export class SnapshotSaver {
  #saving: Promise<void> | undefined;
  #notBeforeMs = 0;
  #savedIndex: number;
  #stopped = false;

  constructor(
    private readonly context: Context,
    private readonly applier: Applier,
    private readonly storage: Storage,
    private readonly status: IntegrityStatus,
  ) {
    this.#savedIndex = context.raft.log.base.index;
  }

  tick(): void {
    const { clock, settings, raft } = this.context;
    const { logBytesSinceSnapshot, snapshotBytes } = this.storage;
    if (this.#saving) this.#boundRewrite();
    if (this.#saving || clock.monotonicMs() < this.#notBeforeMs) return;
    // The files may be all that is right. Once memory has been held against them, a snapshot loses nothing.
    if (this.status.rebuilding) return;
    const needsSnapshot = this.storage.upkeep.needsSnapshot && this.#mayRepairFiles;
    // In proportion to the state, so that snapshots at most double what is written.
    const grown = logBytesSinceSnapshot >= Math.max(settings.snapshotAfterBytes, snapshotBytes);
    const long = raft.log.appliedIndex - this.#savedIndex >= settings.replayEntriesMax;
    const due = (grown || long) && raft.log.appliedIndex > this.#savedIndex && !raft.log.hasEntriesToApply;
    if (!due && !needsSnapshot) return;
    if (needsSnapshot) raft.log.pin("rewrite", raft.log.appliedIndex);
    this.#saving = this.#save(freeze(this.context, this.applier), needsSnapshot)
      .catch((error) => {
        this.#notBeforeMs = clock.monotonicMs() + RETRY_AFTER_MS;
        snapshotFailed(this.context, error);
      })
      .finally(() => {
        this.#saving = undefined;
        raft.log.pin("rewrite", undefined);
      });
  }

  async stop(): Promise<void> {
    this.#stopped = true;
    await this.#saving;
  }

  /** Only a state that is believed right may stand in for damaged files, as the sound ones go with them. */
  get #mayRepairFiles(): boolean {
    return !this.status.quarantined && !this.status.inDoubt;
  }

  /**
   * Writes wait while the log is written anew, and until then memory must keep it. Past the bound, the
   * snapshot becomes an ordinary one. A log that grows so fast soon leaves the damaged file behind.
   */
  #boundRewrite(): void {
    const { log } = this.context.raft;
    const { appliedIndex, base } = log;
    const pinnedIndex = log.pinnedAt("rewrite");
    if (pinnedIndex === undefined || pinnedIndex < base.index || pinnedIndex > appliedIndex) return;
    if (log.bytesBetween(pinnedIndex, appliedIndex) <= this.context.settings.logPinnedBytes) return;
    log.pin("rewrite", undefined);
  }

  /** One that is to take the place of damaged files has the log after it written anew too. */
  async #save({ header, chunks }: OutgoingSnapshot, replaces: boolean): Promise<void> {
    const writer = await this.storage.beginSnapshot(header);
    for (let chunk = chunks.next(); !chunk.done; chunk = chunks.next()) {
      if (this.#stopped) return writer.abort();
      await writer.write(chunk.value);
    }
    if (replaces && !this.#mayRepairFiles) return writer.abort();
    this.#boundRewrite();
    const { log } = this.context.raft;
    if (log.pinnedAt("rewrite") !== header.index) await writer.commit();
    else if (!(await writer.replace(log))) return;
    this.#savedIndex = header.index;
    mark("snapshot: saved");
    this.context.logger.info({ index: header.index, bytes: this.storage.snapshotBytes }, "saved a snapshot");
  }
}
