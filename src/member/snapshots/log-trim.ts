import type { Applier } from "../applier.js";
import type { Context } from "../context.js";
import type { Rebuilder } from "../integrity/rebuilder.js";
import type { IntegrityStatus } from "../integrity/status.js";
import type { SnapshotSender } from "./sender.js";

/** Trimming moves all that is kept, so it is done seldom, and then takes this share more than it must. */
const SLACK_SHARE = 1 / 8;

/** Keeps what a live follower still needs, within a bound, or it would need one snapshot after another. */
export class LogTrimmer {
  constructor(
    private readonly context: Context,
    private readonly applier: Applier,
    private readonly status: IntegrityStatus,
    private readonly sender: SnapshotSender,
    private readonly rebuilder: Rebuilder,
  ) {}

  tick(): void {
    const { raft, settings } = this.context;
    const { log } = raft;
    let neededAfter = this.rebuilder.index ?? log.appliedIndex;
    for (const [id, { responsive, matchIndex }] of raft.leadership?.followers ?? []) {
      // In a dispute a silent member may have the right state, which a snapshot would overwrite.
      if (responsive || this.status.disputed)
        neededAfter = Math.min(neededAfter, this.sender.indexFor(id) ?? matchIndex);
    }
    const trim = (maxBytes: number, throughIndex: number): void => {
      if (log.bytesBetween(log.base.index, log.appliedIndex) > maxBytes)
        log.trim(maxBytes * (1 - SLACK_SHARE), throughIndex);
    };
    trim(raft.membership.peers.length > 0 ? settings.logKeptBytes : 0, neededAfter);
    trim(Math.max(settings.logPinnedBytes, this.applier.state.liveBytes / 8), log.appliedIndex);
  }
}
