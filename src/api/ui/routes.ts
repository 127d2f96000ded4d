import { OptionError } from "../../base/errors.js";
import { DASHBOARD_PATH, type Overview, viewPath } from "../../protocol/dashboard.js";
import type { Access } from "../../state/auth/access.js";
import { electionsReport } from "../admin/elections.js";
import { guardRoutes } from "../admin/guard.js";
import { historyReport } from "../admin/history.js";
import { type Answer, failure, json, type Route } from "../admin/route.js";
import { untimedSessions } from "../admin/sessions.js";
import type { Authenticator } from "../auth/authenticator.js";
import type { RequestTotals } from "../traffic/traffic.js";
import { clusterView, quotaWarnings } from "./cluster.js";
import { keyDetail, keyPage } from "./keys.js";
import { logIn } from "./login.js";
import type { UiMember } from "./member.js";
import { nodePage } from "./nodes.js";
import { electionsIn, historyIn, type Query } from "./query.js";
import { TrafficLog } from "./traffic.js";

/** The page may run its own files and call this member, and nothing may turn a string into markup. */
const POLICY = [
  "default-src 'none'",
  ...["script-src", "style-src", "img-src", "connect-src"].map((directive) => `${directive} 'self'`),
  ...["base-uri", "form-action", "frame-ancestors", "trusted-types"].map(
    (directive) => `${directive} 'none'`,
  ),
  "require-trusted-types-for 'script'",
];
const HEADERS = {
  "content-security-policy": POLICY.join("; "),
  "cross-origin-resource-policy": "same-origin",
  "referrer-policy": "no-referrer",
  "cache-control": "no-store",
};

/** What only the server has. */
export interface DashboardSources {
  /** One of the page's files, by its path under `/ui/`. */
  file(name: string): Promise<Answer>;
  requests(): RequestTotals;
  transportWarnings(): string[];
}

/** The dashboard's page and what feeds it. Each is a GET, answered from this member's state with no quorum. */
export function dashboardRoutes(
  member: UiMember,
  authenticator: Authenticator,
  sources: DashboardSources,
): Map<string, Route> {
  const traffic = new TrafficLog(member, sources.requests);
  member.statusPoll.moreWarnings = () => [...sources.transportWarnings(), ...quotaWarnings(member)];
  const overview = async (access: Access | undefined): Promise<Overview> => ({
    ...(await clusterView(member)),
    user: access?.user ?? null,
    traffic: traffic.samples,
    untimedSessions: untimedSessions(member, access),
  });
  const stored = (read: (query: Query, access?: Access) => object | undefined): Route["answer"] => {
    return (query, _, access) => readStore(member, () => read(query, access));
  };
  const answers: [string, Route["answer"]][] = [
    [DASHBOARD_PATH, ({ file }) => sources.file(`${file}`)],
    [viewPath("login"), (_, metadata = {}) => logIn(authenticator.viewers, metadata)],
    [viewPath("overview"), async (_query, _, access) => json(200, await overview(access))],
    [viewPath("elections"), stored((query, access) => electionsReport(member, access, electionsIn(query)))],
    [viewPath("timeline"), stored((query, access) => historyReport(member, access, historyIn(query)))],
    [viewPath("keys"), stored((query, access) => keyPage(member.state, query, access))],
    [viewPath("key"), stored((query, access) => keyDetail(member.state, query, access))],
    [viewPath("nodes"), stored((query, access) => nodePage(member.state, query, access))],
  ];
  const routes = new Map(answers.map(([path, answer]): [string, Route] => [path, { method: "GET", answer }]));
  const guarded = guardRoutes(member, authenticator.viewers, routes);
  return new Map([...guarded].map(([path, route]) => [path, withHeaders(route)]));
}

function readStore(member: UiMember, read: () => object | undefined): Answer {
  if (member.withdrawn)
    return failure(
      503,
      "withdrawn",
      `${member.name}'s copy of the store is in doubt, so look from another member`,
    );
  try {
    const view = read();
    return view ? json(200, view) : failure(404, "not-found", "there is no such key that you may read");
  } catch (error) {
    if (error instanceof OptionError) return failure(400, error.kind, error.message);
    throw error;
  }
}

function withHeaders(route: Route): Route {
  return { ...route, answer: async (...call) => ({ ...(await route.answer(...call)), headers: HEADERS }) };
}
