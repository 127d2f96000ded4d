// What both ends of a batched call agree on.
import { KVMethods, LeaseMethods } from "./generated/etcd_codec.js";
import { BatchedMethod } from "./generated/library_codec.js";

export const BATCH_MAX_CALLS = 128;
/** So small that decoding a whole batch costs no more than decoding one request may. */
export const BATCH_MAX_BYTES = 128 * 1024;

export const BATCHED_PATHS: ReadonlyMap<BatchedMethod, string> = new Map([
  [BatchedMethod.RANGE, KVMethods.range.path],
  [BatchedMethod.PUT, KVMethods.put.path],
  [BatchedMethod.DELETE_RANGE, KVMethods.deleteRange.path],
  [BatchedMethod.TXN, KVMethods.txn.path],
  [BatchedMethod.LEASE_GRANT, LeaseMethods.leaseGrant.path],
  [BatchedMethod.LEASE_REVOKE, LeaseMethods.leaseRevoke.path],
]);
