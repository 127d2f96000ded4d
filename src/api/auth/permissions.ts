// Who may call what, once auth is on. Whatever is missing here is denied to everyone, with auth on or off.
import { INIT_PATH, memberPath, REPAIR_PATH, STATUS_PATH } from "../../protocol/admin.js";
import { DASHBOARD_PATH, viewPath } from "../../protocol/dashboard.js";
import { HISTORY_PATH } from "../../protocol/timeline.js";

/**
 * - `anyone`: it shows no key and changes nothing, and clients or probes call it before they log in.
 * - `user`, `root`: judged by this member's own state, so that it works with no quorum.
 * - `root-now`: judged once a quorum has shown that state to be current.
 * - `by-request`: it depends on the request, so the method judges for itself. It needs a user at least.
 * - `by-calls`: it acts only through other methods, in its caller's name.
 */
export type Level = "anyone" | "user" | "root" | "root-now" | "by-request" | "by-calls";

const methods = (service: string, level: Level, ...names: string[]): [string, Level][] =>
  names.map((name) => [`/${service}/${name}`, level]);

export const LEVELS: ReadonlyMap<string, Level> = new Map<string, Level>([
  ...methods("etcdserverpb.KV", "by-request", "Range", "Put", "DeleteRange", "Txn"),
  ...methods("etcdserverpb.KV", "root", "Compact"),
  ...methods("etcdserverpb.Watch", "by-request", "Watch"),
  ...methods("etcdserverpb.Lease", "by-request", "LeaseGrant", "LeaseRevoke", "LeaseKeepAlive"),
  ...methods("etcdserverpb.Lease", "by-request", "LeaseTimeToLive", "LeaseLeases"),

  ...methods("etcdserverpb.Cluster", "user", "MemberList"),
  ...methods(
    "etcdserverpb.Cluster",
    "root-now",
    "MemberAdd",
    "MemberRemove",
    "MemberUpdate",
    "MemberPromote",
  ),

  ...methods("etcdserverpb.Maintenance", "user", "Status"),
  // Any user may list the alarms.
  ...methods("etcdserverpb.Maintenance", "root", "Alarm", "Hash", "HashKV", "Defragment"),
  ...methods("etcdserverpb.Maintenance", "root", "Snapshot", "MoveLeader"),

  ...methods("etcdserverpb.Auth", "anyone", "Authenticate"),
  ...methods("etcdserverpb.Auth", "by-request", "AuthStatus", "UserGet", "UserList", "RoleGet", "RoleList"),
  // These are judged again in the log.
  ...methods("etcdserverpb.Auth", "root", "AuthEnable", "AuthDisable", "UserAdd", "UserDelete"),
  ...methods("etcdserverpb.Auth", "root", "UserChangePassword", "UserGrantRole", "UserRevokeRole"),
  ...methods(
    "etcdserverpb.Auth",
    "root",
    "RoleAdd",
    "RoleDelete",
    "RoleGrantPermission",
    "RoleRevokePermission",
  ),

  ...methods("v3electionpb.Election", "by-calls", "Campaign", "Proclaim", "Leader", "Observe", "Resign"),
  ...methods("v3lockpb.Lock", "by-calls", "Lock", "Unlock"),
  ...methods("tenure.library.Library", "by-calls", "Batch", "AwaitTurn"),
  ...methods("tenure.library.Library", "anyone", "Identify"),
  ...methods("grpc.health.v1.Health", "anyone", "Check", "Watch"),

  ["/health", "anyone"],
  ["/livez", "anyone"],
  ["/readyz", "anyone"],
  ["/version", "anyone"],
  ["/metrics", "anyone"],
  [STATUS_PATH, "user"],
  // It shows a name's tenures only to those who may read its keys.
  [HISTORY_PATH, "user"],
  [REPAIR_PATH, "root"],
  // It does something only on a member that is in no cluster, and so has no users.
  [INIT_PATH, "user"],
  [memberPath("join"), "root-now"],
  [memberPath("add"), "root-now"],
  [memberPath("remove"), "root-now"],
  [memberPath("promote"), "root-now"],
  [memberPath("demote"), "root-now"],

  // A path that ends with a slash stands for all under it. This one is the dashboard's own files.
  [DASHBOARD_PATH, "anyone"],
  [viewPath("login"), "anyone"],
  [viewPath("overview"), "user"],
  // These leave out what the user may not read.
  [viewPath("elections"), "user"],
  [viewPath("timeline"), "user"],
  [viewPath("keys"), "user"],
  [viewPath("key"), "user"],
  [viewPath("nodes"), "user"],

  // Consul's API.
  ...methods("v1", "by-request", "kv/", "txn"),
  ...methods("v1/session", "by-request", "create", "destroy/", "renew/", "info/", "list", "node/"),
  ...methods("v1", "anyone", "status/leader", "status/peers", "acl/login"),
  ...methods("v1/agent", "user", "self", "members"),
  ...methods("v1/operator", "user", "raft/configuration", "autopilot/configuration", "autopilot/health"),
  ...methods("v1/operator", "root-now", "raft/peer"),
]);
