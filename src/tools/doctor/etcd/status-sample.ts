import { messageOf } from "../../../base/errors.js";
import { Maintenance, type StatusResponse } from "../../../protocol/generated/etcd_pb.js";
import type { Position } from "../facts.js";
import type { ReachableMember } from "./discover.js";
import type { Session } from "./member-client.js";

/** Longer than an election. What has not settled by then is reported. */
const SETTLE_MAX_MS = 3000;
const POLL_MS = 100;

export interface StatusSample {
  readonly early: Position;
  readonly late: Position;
  readonly status: StatusResponse;
}

/**
 * Takes each member's position, then again until all have applied what any had at first, and agree on a leader.
 * So neither writes in flight nor a passing election look like a fault. By id; a string says why there is none.
 */
export async function sampleStatuses(
  session: Session,
  members: readonly ReachableMember[],
): Promise<Map<string, StatusSample | string>> {
  const samples = new Map<string, StatusSample | string>();
  const take = async (member: ReachableMember): Promise<void> => {
    const before = samples.get(member.id);
    if (typeof before === "string") return;
    samples.set(member.id, await sampleOf(member, before?.early).catch(messageOf));
  };
  await Promise.all(members.map(take));
  for (const endMs = session.nowMs() + SETTLE_MAX_MS; ; await session.pause(POLL_MS)) {
    await Promise.all(members.map(take));
    const taken = [...samples.values()].filter((sample) => typeof sample !== "string");
    if (taken.every((sample) => isSettled(sample, taken)) || session.nowMs() >= endMs) return samples;
  }
}

function isSettled({ late, status }: StatusSample, all: readonly StatusSample[]): boolean {
  return (
    status.leader !== 0n &&
    all.every((other) => other.status.leader === status.leader && other.early.indexMax <= late.indexMin)
  );
}

/** The revision is read between two readings of the index, which therefore bound it. */
async function sampleOf({ client }: ReachableMember, early: Position | undefined): Promise<StatusSample> {
  const ask = (): Promise<StatusResponse> => client.call(Maintenance.method.status, {});
  const [before, during, status] = [await ask(), await ask(), await ask()];
  const late = {
    indexMin: Number(before.raftAppliedIndex),
    revision: during.header?.revision ?? 0n,
    indexMax: Math.max(Number(status.raftIndex), Number(status.raftAppliedIndex)),
  };
  return { early: early ?? late, late, status };
}
