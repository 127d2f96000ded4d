import { messageOf } from "../../../base/errors.js";
import { hex } from "../../../base/hex.js";
import { isDenied, wantsLogin } from "../../../client/engines/etcd/denials.js";
import { AuthError } from "../../../client/errors.js";
import type { StatusReport } from "../../../protocol/admin.js";
import { AdminError } from "../../../protocol/admin-call.js";
import { KV } from "../../../protocol/generated/etcd_pb.js";
import { IN_DOUBT } from "../../../protocol/inspect.js";
import type { Alarm, ObservedState } from "../facts.js";
import { type MemberClient, OutOfTime } from "./member-client.js";
import type { StatusSample } from "./status-sample.js";

/** Alarms are read from the status, because etcd answers even a listing of them by writing to its log. */
const ALARM = /^memberID:(\d+)\s+alarm:(\w+)/;
const QUOTA = /^(?:tenure_quota_bytes|etcd_server_quota_backend_bytes) (\S+)$/m;

/** Asks a member about itself. `tenure` is its own status, unless it is etcd. */
export async function inspect(
  client: MemberClient,
  sample: StatusSample,
): Promise<{ seen: ObservedState; tenure?: StatusReport }> {
  const { status, early, late } = sample;
  const tenure = await client.tenureStatus().catch((error) => {
    if (error instanceof AdminError && error.kind === "not-tenure") return undefined;
    throw error;
  });
  const quotaBytes = tenure?.quotaBytes ?? Number(QUOTA.exec(await client.metrics().catch(() => ""))?.[1]);
  // Its refusal would be taken for the loss of a quorum, which it still has.
  const inDoubt = tenure?.problems.some((problem) => problem.startsWith(IN_DOUBT));
  const seen: ObservedState = {
    ...{ early, late, endpoint: client.endpoint },
    version: tenure?.version ?? status.version,
    leader: status.leader === 0n ? null : hex(status.leader),
    term: status.raftTerm,
    read:
      (status.isLearner && !tenure) || inDoubt ? "not-asked" : await tryRead(client, status.leader !== 0n),
    dataBytes: tenure?.dataBytes ?? Number(status.dbSize),
    quotaBytes: Number.isNaN(quotaBytes) ? undefined : quotaBytes,
    alarms: tenure ? [] : status.errors.flatMap(alarmIn),
    integrity: tenure?.integrity,
    disk: tenure?.disk,
    untimedSessions: tenure?.untimedSessions,
    problems: tenure?.problems ?? status.errors.filter((text) => !ALARM.test(text)),
    warnings: tenure?.warnings ?? [],
  };
  return { seen, tenure };
}

export function isDenial(error: unknown): boolean {
  if (error instanceof AdminError) return ["unauthenticated", "forbidden"].includes(error.kind);
  return error instanceof AuthError || wantsLogin(error) || isDenied(error);
}

function alarmIn(text: string): Alarm[] {
  const [, member, type] = ALARM.exec(text) ?? [];
  return member && type ? [{ member: hex(BigInt(member)), type }] : [];
}

async function tryRead(client: MemberClient, hasLeader: boolean): Promise<ObservedState["read"]> {
  if (!hasLeader) return { denied: false, reason: "it knows no leader" };
  const read = (): Promise<unknown> =>
    client.call(KV.method.range, { key: Uint8Array.of(0), countOnly: true });
  try {
    // A change of leader can fail one read.
    await read().catch(read);
    return "served";
  } catch (error) {
    if (error instanceof OutOfTime) throw error;
    return { denied: isDenial(error), reason: messageOf(error) };
  }
}
