import { messageOf } from "../../../base/errors.js";
import { Maintenance, type StatusResponse } from "../../../protocol/generated/etcd_pb.js";
import type { Position } from "../facts.js";
import type { Session } from "./contact.js";
import type { Reached } from "./discover.js";

/** Longer than an election. What has not settled by then is reported. */
const SETTLE_MAX_MS = 3000;
const POLL_MS = 100;

export interface Pulse {
  readonly early: Position;
  readonly late: Position;
  readonly status: StatusResponse;
}

/**
 * Takes each member's position, then again until all have applied what any had at first, and agree on a leader.
 * So neither writes in flight nor a passing election look like a fault. By id; a string says why there is none.
 */
export async function takePulses(
  session: Session,
  members: readonly Reached[],
): Promise<Map<string, Pulse | string>> {
  const pulses = new Map<string, Pulse | string>();
  const take = async (member: Reached): Promise<void> => {
    const before = pulses.get(member.id);
    if (typeof before === "string") return;
    pulses.set(member.id, await pulseOf(member, before?.early).catch(messageOf));
  };
  await Promise.all(members.map(take));
  for (const endMs = session.nowMs() + SETTLE_MAX_MS; ; await session.pause(POLL_MS)) {
    await Promise.all(members.map(take));
    const taken = [...pulses.values()].filter((pulse) => typeof pulse !== "string");
    if (taken.every((pulse) => isSettled(pulse, taken)) || session.nowMs() >= endMs) return pulses;
  }
}

function isSettled({ late, status }: Pulse, all: readonly Pulse[]): boolean {
  return (
    status.leader !== 0n &&
    all.every((other) => other.status.leader === status.leader && other.early.indexMax <= late.indexMin)
  );
}

/** The revision is read between two readings of the index, which therefore bound it. */
async function pulseOf({ contact }: Reached, early: Position | undefined): Promise<Pulse> {
  const ask = (): Promise<StatusResponse> => contact.call(Maintenance.method.status, {});
  const [before, during, status] = [await ask(), await ask(), await ask()];
  const late = {
    indexMin: Number(before.raftAppliedIndex),
    revision: during.header?.revision ?? 0n,
    indexMax: Math.max(Number(status.raftIndex), Number(status.raftAppliedIndex)),
  };
  return { early: early ?? late, late, status };
}
