import type { Context } from "../context.js";
import type { Integrity } from "../integrity/integrity.js";
import type { SnapshotSender } from "./sender.js";

/** Trimming moves all that is kept, so it is done seldom, and then takes this share more than it must. */
const SLACK_SHARE = 1 / 8;

/** Keeps what a live follower still needs, within a bound, or it would need one snapshot after another. */
export function trimLog(
  { raft, settings }: Context,
  sender: SnapshotSender,
  { standing: { disputed }, rebuilder }: Integrity,
  liveBytes: number,
): void {
  const { log } = raft;
  let neededAfter = rebuilder.index ?? log.appliedIndex;
  for (const [id, { responsive, matchIndex }] of raft.leadership?.followers ?? []) {
    // In a dispute a silent member may have the right state, which a snapshot would overwrite.
    if (responsive || disputed) neededAfter = Math.min(neededAfter, sender.indexFor(id) ?? matchIndex);
  }
  const trim = (maxBytes: number, throughIndex: number): void => {
    if (log.bytesBetween(log.base.index, log.appliedIndex) > maxBytes)
      log.trim(maxBytes * (1 - SLACK_SHARE), throughIndex);
  };
  trim(raft.membership.peers.length > 0 ? settings.logKeptBytes : 0, neededAfter);
  trim(Math.max(settings.logPinnedBytes, liveBytes / 8), log.appliedIndex);
}
