export { OptionError } from "../base/errors.js";
export type { Credentials, TlsOptions } from "../protocol/access.js";
export type {
  CandidateOptions,
  Capabilities,
  Client,
  ConnectOptions,
  Election,
  Holder,
  LockOptions,
  ObserveOptions,
  RunOptions,
  Tenure,
} from "./api.js";
export { connect } from "./connect.js";
export {
  AuthError,
  CandidacyEndedError,
  CleanupTimeoutError,
  ClosedError,
  CompactedError,
  type EndKind,
  RequestError,
  TenureEndedError,
  UnavailableError,
  UnknownOutcomeError,
  UnsupportedError,
} from "./errors.js";
export type {
  Comparison,
  DeleteOptions,
  Entry,
  KeyValueStore,
  Listing,
  ListOptions,
  Operation,
  ReadOptions,
  RequestOptions,
  Transaction,
  TransactionResult,
  WatchEvent,
  WatchOptions,
} from "./kv-api.js";
