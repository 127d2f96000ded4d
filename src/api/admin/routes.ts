import { VERSION } from "../../base/version.js";
import type { Member } from "../../member/member.js";
import { hex } from "../../member/peer/founders.js";
import { Unavailable } from "../../member/unavailable.js";
import { STATUS_PATH, type StatusReport } from "../../wire/status.js";
import { ETCD_VERSION } from "../etcd/version.js";
import type { Metrics } from "./metrics.js";

export interface Answer {
  readonly status: number;
  readonly contentType: string;
  readonly body: string;
}

/** Answers a GET. */
export type Route = () => Answer | Promise<Answer>;

export function json(status: number, value: object): Answer {
  return { status, contentType: "application/json", body: `${JSON.stringify(value)}\n` };
}

/** The routes for operators. Only /health waits for a quorum. */
export function adminRoutes(member: Member, metrics: Metrics): ReadonlyMap<string, Route> {
  const etcdcluster = ETCD_VERSION.replace(/\d+$/, "0");
  return new Map<string, Route>([
    ["/health", () => health(member)],
    ["/version", () => json(200, { etcdserver: ETCD_VERSION, etcdcluster, tenure: VERSION })],
    ["/metrics", async () => ({ status: 200, ...(await metrics.render(member)) })],
    [STATUS_PATH, () => json(200, report(member))],
  ]);
}

/** Healthy means that a linearizable read works here now. The strings are etcd's. */
async function health(member: Member): Promise<Answer> {
  let [reason] = member.status().problems;
  try {
    if (reason === undefined) await member.confirmRead();
  } catch (error) {
    if (!(error instanceof Unavailable)) throw error;
    reason = `a linearizable read failed: ${error.reason}`;
  }
  return reason === undefined ? json(200, { health: "true" }) : json(503, { health: "false", reason });
}

function report(member: Member): StatusReport {
  const { role, leader, term, commitIndex, appliedIndex, leases, followers, problems, warnings } =
    member.status();
  const members = member.members();
  return {
    name: member.name,
    id: hex(member.id),
    cluster: member.clusterId === 0n ? null : hex(member.clusterId),
    version: VERSION,
    leader: members.find(({ id }) => id === leader)?.name ?? null,
    ...{ role, term, commitIndex, appliedIndex, leases, problems, warnings },
    revision: String(member.state.revision),
    dataBytes: member.state.liveBytes,
    members: members.map(({ id, name, peerUrls, clientUrls }) => {
      const follower = followers.find((each) => each.id === id);
      return { name, id: hex(id), peerUrls, clientUrls, lag: follower?.lag, silentMs: follower?.silentMs };
    }),
  };
}
