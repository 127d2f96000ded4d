import { hex } from "../../base/hex.js";
import { VERSION } from "../../base/version.js";
import { STATUS_PATH, type StatusReport } from "../../protocol/admin.js";
import type { Access } from "../../state/auth/access.js";
import type { Authenticator } from "../auth/authenticator.js";
import { ETCD_VERSION } from "../etcd/version.js";
import { guardRoutes } from "./guard.js";
import { historyRoute } from "./history-route.js";
import { initRoute } from "./init.js";
import type { AdminMember } from "./member.js";
import { memberReport, memberRoutes } from "./members.js";
import type { Metrics } from "./metrics.js";
import { probeRoutes } from "./probes.js";
import { repairRoute } from "./repair.js";
import { json, type Route } from "./route.js";
import { untimedSessions } from "./sessions.js";

/** The routes for operators. Of those that read, only /health and /readyz wait for a quorum. */
export function adminRoutes(
  member: AdminMember,
  metrics: Metrics,
  authenticator: Authenticator,
  /** What a member cannot know, as it sees no sockets or certificates. */
  transportWarnings = (): string[] => [],
): ReadonlyMap<string, Route> {
  const etcdcluster = ETCD_VERSION.replace(/\d+$/, "0");
  const get = (answer: Route["answer"]): Route => ({ method: "GET", answer });
  const routes = new Map<string, Route>([
    ...probeRoutes(member),
    ["/version", get(() => json(200, { etcdserver: ETCD_VERSION, etcdcluster, tenure: VERSION }))],
    ["/metrics", get(async () => ({ status: 200, ...(await metrics.render(member)) }))],
    [
      STATUS_PATH,
      get(async (_query, _, access) => json(200, await report(member, access, transportWarnings()))),
    ],
    ...memberRoutes(member),
    initRoute(member),
    repairRoute(member),
    historyRoute(member),
  ]);
  return guardRoutes(member, authenticator, routes);
}

async function report(
  member: AdminMember,
  access: Access | undefined,
  transportWarnings: string[],
): Promise<StatusReport> {
  const survey = await member.survey();
  const status = member.status();
  const { leader, term, commitIndex, appliedIndex, leases, problems, warnings, quotaBytes, integrity } =
    status;
  const members = member.members();
  return {
    name: member.name,
    id: hex(member.id),
    cluster: member.formed ? hex(member.clusterId) : null,
    version: VERSION,
    featureLevel: member.featureLevel,
    leader: leader === 0n ? null : (members.find(({ id }) => id === leader)?.name ?? hex(leader)),
    ...{ term, commitIndex, appliedIndex, leases, problems, quotaBytes, integrity },
    warnings: [...warnings, ...transportWarnings],
    revision: String(member.state.revision),
    dataBytes: member.state.liveBytes,
    disk: member.status().disk,
    configurationVersion: Number(member.committedConfiguration.version),
    members: members.map(memberReport),
    untimedSessions: untimedSessions(member, access),
    survey: survey && {
      tolerance: survey.tolerance,
      members: Object.fromEntries([...survey.members].map(([id, surveyed]) => [hex(id), surveyed])),
    },
  };
}
