import type { Target } from "../client/target.js";
import { gather } from "./etcd/gather.js";
import { withSession } from "./etcd/session.js";
import { judge } from "./judge/index.js";
import type { Report } from "./report.js";

/** Examines a Tenure or etcd cluster, and writes nothing. What is not learnt in time is reported as unknown. */
export async function examine(target: Target, timeoutMs: number): Promise<Report> {
  return judge(await withSession(target, timeoutMs, (session) => gather(session, target.origins)));
}
