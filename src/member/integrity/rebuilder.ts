import { present } from "../../base/assert.js";
import { mark } from "../../base/coverage.js";
import { messageOf } from "../../base/errors.js";
import { StateLoader } from "../../state/loader.js";
import { StorageError } from "../../storage/errors.js";
import type { Storage } from "../../storage/storage.js";
import type { Applier } from "../applier.js";
import type { Context } from "../context.js";
import type { Formation } from "../peers/formation.js";
import { resumeRestored } from "../peers/restoration.js";
import type { Checkpoint, SnapshotInstaller } from "../snapshots/installer.js";
import { appliedHeader } from "../snapshots/saver.js";
import { Replay } from "./replay.js";
import type { Scrubber } from "./scrubber.js";
import type { IntegrityStatus } from "./status.js";

/**
 * Builds the state again from the member's own snapshot and log, and takes that in place of the one in memory if
 * the two differ. The files have checksums and memory has none, so this needs nobody's vote.
 */
export class Rebuilder {
  /** Why the files could not be used the last time. */
  failure: string | undefined;
  /** The state in memory when the present attempt began. */
  #attempt: Checkpoint | undefined;

  constructor(
    private readonly context: Context,
    private readonly applier: Applier,
    private readonly storage: Storage,
    private readonly formation: Formation,
    private readonly status: IntegrityStatus,
    private readonly scrubber: Scrubber,
    private readonly installer: SnapshotInstaller,
  ) {}

  /** The log in memory should be kept after this index, for the rebuilt state to catch up with. */
  get index(): number | undefined {
    return this.#attempt?.header.index;
  }

  /** Gives up the one before. `standing.rebuilding` holds from now until it is over. */
  begin(): void {
    const { raft, logger, fail } = this.context;
    const { applier, status } = this;
    const header = appliedHeader(raft.log);
    const attempt = { header, state: applier.state, frozen: applier.state.freeze() };
    this.#attempt = attempt;
    this.failure = undefined;
    status.rebuilding = true;
    logger.warn(
      { index: header.index },
      "rebuilds its state from its own files, and serves no client meanwhile",
    );
    this.#run(attempt).catch(fail);
  }

  end(): void {
    this.#attempt = undefined;
    this.status.rebuilding = false;
    this.context.wake();
  }

  async #run(attempt: Checkpoint): Promise<void> {
    const { raft, logger, settings } = this.context;
    const { scrubber } = this;
    const { header, frozen } = attempt;
    const wanted = (): boolean => this.#attempt === attempt;
    let swap: (() => void) | undefined;
    try {
      const replay = await this.#read(attempt);
      // A backup's snapshot names no members.
      const stored = replay.configuration?.members.length ? replay.configuration : header.configuration;
      const configuration = stored.version === header.configuration.version ? stored : header.configuration;
      const rebuilt = { header: { ...header, configuration }, frozen: replay.state.freeze() };
      const own = await scrubber.hash(header, frozen, wanted);
      if (own !== (await scrubber.hash(rebuilt.header, rebuilt.frozen, wanted))) {
        this.#check(attempt);
        // Members of an earlier release go on taking writes in a dispute.
        while (replay.index < raft.log.appliedIndex) {
          const { log } = raft;
          if (replay.index < log.base.index) throw new StorageError("outdated", "the log has moved on");
          const entries = log.checkedAfter(replay.index, settings.scrubSliceBytes, log.appliedIndex);
          await scrubber.inSlices(replay.apply(entries), wanted);
          this.#check(attempt);
        }
        swap = () => this.installer.fromOwnFiles({ ...rebuilt, state: replay.state }, replay.index, frozen);
      }
      this.#check(attempt);
    } catch (error) {
      if (!wanted()) return;
      if (error instanceof StorageError && error.kind === "outdated") return this.begin();
      // Memory may well be right, so nothing that is wrong with the files is a reason to stop.
      mark("integrity: could not rebuild");
      this.failure = messageOf(error);
      logger.error({ cause: this.failure }, "could not rebuild its state from its own files");
      return this.end();
    }
    if (swap) swap();
    else logger.warn({ index: header.index }, "its own files give the same state as it has in memory");
    this.end();
  }

  async #read(attempt: Checkpoint): Promise<Replay> {
    const { storage, formation, scrubber } = this;
    const loader = new StateLoader();
    let replay: Replay | undefined;
    const begun = (): Replay => present(replay, "the snapshot comes before the log");
    await storage.readBack(attempt.header, {
      chunk: (bytes) => {
        this.#check(attempt);
        loader.add(bytes);
      },
      snapshotEnded: (header) => {
        replay = new Replay(loader.finish(), header?.index ?? 0, header?.configuration);
        resumeRestored(replay.state, formation.identity, replay.index);
      },
      entries: async (entries) => {
        await scrubber.inSlices(begun().apply(entries));
        this.#check(attempt);
      },
    });
    return begun();
  }

  #check(attempt: Checkpoint): void {
    const { applier, status } = this;
    if (this.#attempt !== attempt || applier.state !== attempt.state)
      throw new StorageError("outdated", "the state was replaced meanwhile");
    if (status.filesMayBeCopy) throw new Error("its snapshot may be the leader's, and not its own");
  }
}
