/** A follower that is further away counts as this far. */
export const ROUND_TRIP_MAX_MS = 400;
const RISE_MAX_MS = 50;
/** With no more than this on its way, a slow answer is not the fault of the load. */
const QUIET_MAX_BYTES = 256 * 1024;

/**
 * How far away a follower is, from how soon it answers rounds. Those answers wait for no disk. Load must
 * not pass for distance, so the estimate falls at once, and rises only slowly and on a quiet link.
 * It sizes windows and nothing else, so no clock can make Raft unsafe.
 */
export class RoundTrip {
  /** Undefined until the follower has answered. */
  ms: number | undefined;
  #timed: { readonly round: number; readonly quiet: boolean; readonly sentMs: number } | undefined;

  sent(round: number, unacknowledgedBytes: number, nowMs: number): void {
    this.#timed ??= { round, quiet: unacknowledgedBytes <= QUIET_MAX_BYTES, sentMs: nowMs };
  }

  answered(round: number, nowMs: number): void {
    const timed = this.#timed;
    if (timed === undefined || round < timed.round) return;
    this.#timed = undefined;
    const mostMs = this.ms === undefined ? Infinity : this.ms + (timed.quiet ? RISE_MAX_MS : 0);
    this.ms = Math.min(Math.round(nowMs - timed.sentMs), mostMs, ROUND_TRIP_MAX_MS);
  }
}
