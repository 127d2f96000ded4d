import { type ChangeRefusalKind, ChangeRefused } from "../../member/membership/edits.js";
import { Unavailable, type UnavailableReason } from "../../member/unavailable.js";
import { GrpcError, Status } from "../../net/grpc.js";
import { type EtcdErrorName, etcdError } from "../../protocol/etcd-errors.js";
import { Refusal, type RefusalReason } from "../../state/refusal.js";

const REFUSALS: Record<RefusalReason, EtcdErrorName> = {
  compacted: "compacted",
  "future-revision": "futureRevision",
  "key-not-found": "keyNotFound",
  "lease-exists": "leaseExists",
  "lease-not-found": "leaseNotFound",
  anonymous: "userEmpty",
  "login-void": "invalidToken",
  "permission-denied": "permissionDenied",
  "auth-full": "authFull",
  "no-root-user": "noRootUser",
  "no-root-role": "noRootRole",
  "root-needed": "invalidAuthManagement",
  "user-exists": "userExists",
  "user-not-found": "userNotFound",
  "user-has-no-password": "userHasNoPassword",
  "role-exists": "roleExists",
  "role-not-found": "roleNotFound",
  "role-not-granted": "roleNotGranted",
  "permission-not-granted": "permissionNotGranted",
};

// Clients repeat a write after "no leader" or "too many requests", so an unknown outcome never maps to those.
const UNAVAILABLE: Record<UnavailableReason, EtcdErrorName> = {
  "no-leader": "noLeader",
  "leader-lost": "leaderLost",
  timeout: "timeout",
  stopped: "stopped",
  overloaded: "tooManyRequests",
  "no-space": "noSpace",
  "too-many-leases": "tooManyLeases",
  withdrawn: "withdrawn",
  "not-leader": "notLeader",
  "bad-transferee": "badTransferee",
};

// The other refusals carry their reason, which is worth more to an operator than etcd's nearest text.
const CHANGES: Partial<Record<ChangeRefusalKind, EtcdErrorName>> = {
  "not-found": "memberNotFound",
  "url-taken": "peerUrlsExist",
  "not-learner": "notLearner",
  behind: "learnerBehind",
};

/** Made once, as shedding a write must cost less than carrying it out. */
const OVERLOADED = etcdError(UNAVAILABLE.overloaded);

/** What etcd would answer to an expected failure. Anything else is a bug, and is thrown on. */
export function toGrpcError(error: unknown): GrpcError {
  if (error instanceof GrpcError) return error;
  if (error instanceof Refusal) return etcdError(REFUSALS[error.reason]);
  if (error instanceof Unavailable)
    return error.reason === "overloaded" ? OVERLOADED : etcdError(UNAVAILABLE[error.reason]);
  if (!(error instanceof ChangeRefused)) throw error;
  const name = CHANGES[error.kind];
  return name ? etcdError(name) : new GrpcError(Status.FAILED_PRECONDITION, `tenure: ${error.message}`);
}
