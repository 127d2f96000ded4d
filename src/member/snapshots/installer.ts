import { assert } from "../../base/assert.js";
import { mark } from "../../base/coverage.js";
import type { SnapshotChunk } from "../../protocol/generated/peer_pb.js";
import type { Position } from "../../raft/durable.js";
import type { FrozenState } from "../../state/snapshot.js";
import type { State } from "../../state/state.js";
import type { SnapshotHeader, SnapshotWriter } from "../../storage/storage.js";
import type { Applier } from "../applier.js";
import type { Context } from "../context.js";
import type { Evidence } from "../integrity/evidence.js";
import type { Quarantine } from "../integrity/quarantine.js";
import type { Scrubber } from "../integrity/scrubber.js";
import type { IntegrityStatus } from "../integrity/status.js";
import type { CurrentWatches } from "../watches/current.js";

/** A whole snapshot from the leader, loaded and written. What is not committed afterwards is dropped. */
export interface ReceivedSnapshot extends Pick<SnapshotChunk, "sources" | "vouchedHash"> {
  readonly header: SnapshotHeader;
  readonly state: State;
  readonly writer: SnapshotWriter;
}

/** A state, and how it was at the header's index. */
export interface Checkpoint {
  readonly header: SnapshotHeader;
  readonly state: State;
  readonly frozen: FrozenState;
}

/**
 * The one place where a running member's state is replaced. Each case first brings the disk and the log in line:
 * catching up moves the log forward, a repair sets it back, and a rebuild leaves it where it is.
 */
export class SnapshotInstaller {
  constructor(
    private readonly context: Context,
    private readonly applier: Applier,
    private readonly watches: CurrentWatches,
    private readonly status: IntegrityStatus,
    private readonly scrubber: Scrubber,
    private readonly evidence: Evidence,
    private readonly quarantine: Quarantine,
  ) {}

  fromLeader(snapshot: ReceivedSnapshot): Promise<void> {
    if (snapshot.vouchedHash === undefined) return this.#catchUp(snapshot);
    return this.quarantine.repairAt(snapshot.header.index, (own) => this.#repair(snapshot, own));
  }

  /** `rebuilt` has since applied the log up to `appliedIndex`. `own` is what memory held at its header's index. */
  fromOwnFiles(rebuilt: Checkpoint, appliedIndex: number, own: FrozenState): void {
    const { log } = this.context.raft;
    const { index, configuration } = rebuilt.header;
    if (log.configurations.at(index).version === configuration.version)
      log.configurations.replace(index, configuration);
    this.#install(rebuilt.state, log.positionAt(appliedIndex));
    this.evidence.compare(index, own, rebuilt.frozen, "its own files");
    mark("integrity: rebuilt from its own files");
    this.quarantine.rebuilt(index);
  }

  async #catchUp({ header, state, writer, sources }: ReceivedSnapshot): Promise<void> {
    const { raft, logger, wake } = this.context;
    await this.status.expectCopy(sources);
    await writer.commit();
    wake();
    if (!this.context.running || !raft.restore(header, header.configuration)) return;
    mark("snapshot: installed");
    this.#install(state, header);
    // In the other cases the member is withdrawn, and has no watches.
    this.watches.current.notify();
    logger.info({ index: header.index, revision: String(state.revision) }, "caught up from a snapshot");
    mark("integrity: became a copy");
    if (this.status.disputed) {
      const words =
        "fell too far behind during a dispute, and now has the leader's state in place of its own";
      logger.error({ index: header.index }, words);
    }
    this.status.replaced(sources, "catch-up");
  }

  /** Hashes what has arrived, as it may have gone wrong on the way, and only then makes it the state. */
  async #repair(snapshot: ReceivedSnapshot, own: FrozenState | undefined): Promise<void> {
    const { raft, logger, wake } = this.context;
    const { header, state, writer, sources, vouchedHash } = snapshot;
    const frozen = state.freeze();
    const hash = await this.scrubber.hash(header, frozen);
    if (hash === undefined) return;
    if (hash !== vouchedHash) {
      mark("integrity: a repair was not what was vouched for");
      logger.warn({ index: header.index }, "dropped a repair that is not what the majority vouched for");
      return;
    }
    if (sources.length > 0) await this.status.expectCopy(sources);
    await writer.replace(raft.log, () => {
      raft.log.rewind(header.index);
      raft.log.configurations.replace(header.index, header.configuration);
      this.#install(state, header);
      this.status.replaced(sources, "repair");
      if (own) this.evidence.compare(header.index, own, frozen);
      mark("integrity: repaired");
      this.quarantine.end(header.index, "its state was replaced by the majority's");
      wake();
    });
  }

  #install(state: State, position: Position): void {
    assert(position.index === this.context.raft.log.appliedIndex, "a state is as of the applied index");
    this.applier.replace(state, position);
    this.scrubber.forget();
  }
}
