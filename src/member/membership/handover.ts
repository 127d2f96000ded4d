// Passing leadership on, at an operator's word or before a stop.
import { sleep } from "../../base/clock.js";
import { NOBODY } from "../../raft/message.js";
import { ELECTION_MAX_TICKS, TICK_MS } from "../../raft/timing.js";
import type { Context } from "../context.js";
import { Unavailable } from "../unavailable.js";

/** A handover that has not produced a leader by then has failed. */
const HANDOVER_MAX_MS = (ELECTION_MAX_TICKS + 2) * TICK_MS;
const HANDOVER_POLL_MS = 2;

export async function handOver(context: Context, successor: bigint): Promise<void> {
  const { id, raft, clock, wake } = context;
  if (raft.leadership === undefined) throw new Unavailable("not-leader");
  if (successor === id) return;
  if (!raft.leadership.handOverTo(successor)) throw new Unavailable("bad-transferee");
  wake();
  const endMs = clock.monotonicMs() + HANDOVER_MAX_MS;
  while ([NOBODY, id].includes(raft.leader) && context.running && clock.monotonicMs() < endMs) {
    await sleep(clock, HANDOVER_POLL_MS);
  }
  if (raft.leader !== successor) throw new Unavailable("timeout");
}

export async function retire(context: Context): Promise<void> {
  const { raft, logger } = context;
  raft.retire();
  const successor = raft.leadership?.bestSuccessor();
  if (successor === undefined) return;
  try {
    await handOver(context, successor);
  } catch (error) {
    if (!(error instanceof Unavailable)) throw error;
    logger.warn({}, "could not hand over; the others will elect a leader");
  }
}
