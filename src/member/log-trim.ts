import type { Context } from "./context.js";
import type { SnapshotSender } from "./snapshot/sender.js";

/** Keeps what a live follower still needs, within a bound, or it would need one snapshot after another. */
export function trimLog(
  { raft, settings }: Context,
  sender: SnapshotSender,
  { liveBytes, disputed }: { readonly liveBytes: number; readonly disputed: boolean },
): void {
  let neededAfter = raft.log.appliedIndex;
  for (const [id, { responsive, matchIndex }] of raft.leadership?.followers ?? []) {
    // In a dispute a silent member may have the right state, which a snapshot would overwrite.
    if (responsive || disputed) neededAfter = Math.min(neededAfter, sender.indexFor(id) ?? matchIndex);
  }
  raft.log.trim(raft.membership.peers.length > 0 ? settings.logKeptBytes : 0, neededAfter);
  raft.log.trim(Math.max(settings.logPinnedBytes, liveBytes / 8), raft.log.appliedIndex);
}
