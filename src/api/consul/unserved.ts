import { posix } from "node:path";
import { type Reply, text, withHeaders } from "./reply.js";

const SERVED =
  "It serves /v1/kv, /v1/session, /v1/txn, /v1/status, /v1/agent/self, /v1/agent/members, /v1/operator/raft " +
  "and /v1/operator/autopilot";

const REASONS: readonly [RegExp, string][] = [
  [
    /^\/v1\/(catalog|health|query|connect|discovery-chain|coordinate|config|internal|agent\/(service|check|health|connect|maintenance))/,
    "has no service discovery, health checks or DNS",
  ],
  [
    /^\/v1\/acl\b/,
    "has users and roles in place of ACLs; see `tenure user`, `tenure role` and /v1/acl/login",
  ],
  [/^\/v1\/snapshot\b/, "makes its backups with `tenure snapshot`"],
  [/^\/v1\/agent\/(join|leave|force-leave)\b/, "changes its members with `tenure member`"],
  [/^\/v1\/(agent|event|operator)\b/, "does not have this part of Consul's API"],
];

/** Not 404 for a route that Consul has, which a client would take for an empty result. */
export function unserved(path: string): Reply {
  const [, reason] = REASONS.find(([pattern]) => pattern.test(path)) ?? [];
  return text(reason ? 501 : 404, `Tenure ${reason ?? "has no such route"}. ${SERVED}`);
}

/** Consul redirects a path with an empty or dotted segment, so no client expects a key to have one. */
export function redirection(path: string, search: string): Reply | undefined {
  if (path !== "/v1/kv" && !/\/(\/|\.\.?(\/|$))/.test(path)) return undefined;
  const clean = path === "/v1/kv" ? "/v1/kv/" : posix.normalize(path.replaceAll("\\", "%5C"));
  return withHeaders(text(301, "Moved Permanently"), { Location: clean + (search && `?${search}`) });
}
