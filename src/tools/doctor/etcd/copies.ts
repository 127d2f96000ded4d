// Two endpoints that answer as one member are either two addresses of it, or two copies of its data directory.
import { Library } from "../../../protocol/generated/library_pb.js";
import type { MemberClient } from "./member-client.js";

const STARTED = /^process_start_time_seconds (\S+)$/m;
const ETCD_MEMBER = /^etcd_server_id\{server_id="(\w+)"\}/m;

/** Whether different processes are known to answer at the two. */
export async function areTwoProcesses(
  member: string,
  one: MemberClient,
  other: MemberClient,
): Promise<boolean> {
  const [first, second] = await Promise.all([processAt(one, member), processAt(other, member)]);
  if (first.run !== undefined && second.run !== undefined) return first.run !== second.run;
  return first.started !== undefined && second.started !== undefined && first.started !== second.started;
}

/** Only a Tenure member that reaches a quorum tells its run. */
async function processAt(
  client: MemberClient,
  member: string,
): Promise<{ run: bigint | undefined; started: string | undefined }> {
  const [identity, metrics] = await Promise.all([
    client.call(Library.method.identify, {}).catch(() => undefined),
    client.metrics().catch(() => ""),
  ]);
  // A proxy may show its own metrics, or another member's.
  const own = ETCD_MEMBER.exec(metrics)?.[1] === member || /^tenure_/m.test(metrics);
  return { run: identity?.run, started: own ? STARTED.exec(metrics)?.[1] : undefined };
}
