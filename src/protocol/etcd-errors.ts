// etcd's errors. Clients match on the texts, so they are part of the protocol.
import { GrpcError, Status } from "../net/grpc.js";

export const ETCD_ERRORS = {
  emptyKey: [Status.INVALID_ARGUMENT, "etcdserver: key is not provided"],
  keyNotFound: [Status.INVALID_ARGUMENT, "etcdserver: key not found"],
  valueProvided: [Status.INVALID_ARGUMENT, "etcdserver: value is provided"],
  leaseProvided: [Status.INVALID_ARGUMENT, "etcdserver: lease is provided"],
  tooManyOperations: [Status.INVALID_ARGUMENT, "etcdserver: too many operations in txn request"],
  duplicateKey: [Status.INVALID_ARGUMENT, "etcdserver: duplicate key given in txn request"],
  invalidSort: [Status.INVALID_ARGUMENT, "etcdserver: invalid sort option"],
  requestTooLarge: [Status.INVALID_ARGUMENT, "etcdserver: request is too large"],
  compacted: [Status.OUT_OF_RANGE, "etcdserver: mvcc: required revision has been compacted"],
  futureRevision: [Status.OUT_OF_RANGE, "etcdserver: mvcc: required revision is a future revision"],
  leaseNotFound: [Status.NOT_FOUND, "etcdserver: requested lease not found"],
  leaseExists: [Status.FAILED_PRECONDITION, "etcdserver: lease already exists"],
  leaseTtlTooLarge: [Status.OUT_OF_RANGE, "etcdserver: too large lease TTL"],
  notLeader: [Status.FAILED_PRECONDITION, "etcdserver: not leader"],
  badTransferee: [Status.FAILED_PRECONDITION, "etcdserver: bad leader transferee"],
  memberUrlsInvalid: [Status.INVALID_ARGUMENT, "etcdserver: given member URLs are invalid"],
  memberNotFound: [Status.NOT_FOUND, "etcdserver: member not found"],
  peerUrlsExist: [Status.FAILED_PRECONDITION, "etcdserver: Peer URLs already exists"],
  notLearner: [Status.FAILED_PRECONDITION, "etcdserver: can only promote a learner member"],
  learnerBehind: [
    Status.FAILED_PRECONDITION,
    "etcdserver: can only promote a learner member which is in sync with leader",
  ],
  noSpace: [Status.RESOURCE_EXHAUSTED, "etcdserver: mvcc: database space exceeded"],
  // etcd has no such limits.
  tooManyLeases: [
    Status.RESOURCE_EXHAUSTED,
    "tenure: the store has its limit of leases and sessions; revoke some, or let keys share a lease",
  ],
  tooManyWatches: [
    Status.RESOURCE_EXHAUSTED,
    "tenure: this member has its limit of watches; cancel some, or ask another member",
  ],
  tooManyEvents: [
    Status.RESOURCE_EXHAUSTED,
    "tenure: one revision changed more keys than this member has memory to send; read them afresh",
  ],

  userEmpty: [Status.INVALID_ARGUMENT, "etcdserver: user name is empty"],
  invalidToken: [Status.UNAUTHENTICATED, "etcdserver: invalid auth token"],
  permissionDenied: [Status.PERMISSION_DENIED, "etcdserver: permission denied"],
  authFailed: [Status.INVALID_ARGUMENT, "etcdserver: authentication failed, invalid user ID or password"],
  authNotEnabled: [Status.FAILED_PRECONDITION, "etcdserver: authentication is not enabled"],
  invalidAuthManagement: [Status.INVALID_ARGUMENT, "etcdserver: invalid auth management"],
  noRootUser: [Status.FAILED_PRECONDITION, "etcdserver: root user does not exist"],
  noRootRole: [Status.FAILED_PRECONDITION, "etcdserver: root user does not have root role"],
  userExists: [Status.FAILED_PRECONDITION, "etcdserver: user name already exists"],
  userNotFound: [Status.FAILED_PRECONDITION, "etcdserver: user name not found"],
  roleEmpty: [Status.INVALID_ARGUMENT, "etcdserver: role name is empty"],
  roleExists: [Status.FAILED_PRECONDITION, "etcdserver: role name already exists"],
  roleNotFound: [Status.FAILED_PRECONDITION, "etcdserver: role name not found"],
  roleNotGranted: [Status.FAILED_PRECONDITION, "etcdserver: role is not granted to the user"],
  permissionNotGiven: [Status.INVALID_ARGUMENT, "etcdserver: permission not given"],
  permissionNotGranted: [Status.FAILED_PRECONDITION, "etcdserver: permission is not granted to the role"],
  // etcd has no words for these two.
  userHasNoPassword: [
    Status.FAILED_PRECONDITION,
    "tenure: this user was added without a password; delete it, and add it again with one",
  ],
  authFull: [
    Status.RESOURCE_EXHAUSTED,
    "tenure: a user or role may take 256 KiB, and all of them 16 MiB; delete some, or grant wider ranges",
  ],

  // A write that gets one of these was not carried out, so clients send it again.
  noLeader: [Status.UNAVAILABLE, "etcdserver: no leader"],
  withdrawn: [Status.UNAVAILABLE, "tenure: this member is out of service until it is repaired"],
  tooManyRequests: [Status.RESOURCE_EXHAUSTED, "etcdserver: too many requests"],

  // A write that gets one of these may still take effect.
  timeout: [Status.UNAVAILABLE, "etcdserver: request timed out"],
  leaderLost: [Status.UNAVAILABLE, "etcdserver: request timed out, possibly due to previous leader failure"],
  stopped: [Status.UNAVAILABLE, "etcdserver: server stopped"],
} as const;

export type EtcdErrorName = keyof typeof ETCD_ERRORS;

export function etcdError(name: EtcdErrorName): GrpcError {
  const [status, text] = ETCD_ERRORS[name];
  return new GrpcError(status, text);
}

/** As etcd words an error in the `cancel_reason` of a watch, which clients match on too. */
export function cancelReasonOf({ status, message }: GrpcError): string {
  const name = Object.entries(Status).find(([, code]) => code === status)?.[0] ?? "";
  const code = name.toLowerCase().replace(/(?:^|_)(.)/g, (_, first: string) => first.toUpperCase());
  return `rpc error: code = ${code} desc = ${message}`;
}

/** The error that a `cancel_reason` stands for. */
export function errorOfCancelReason(reason: string): GrpcError {
  const [status, text] = Object.values(ETCD_ERRORS).find(([, each]) => reason.endsWith(each)) ?? [];
  return new GrpcError(status ?? Status.UNKNOWN, text ?? reason);
}
