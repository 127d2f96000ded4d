// What makes a KV request invalid whatever the store holds. A request with several faults gets the same
// error as from etcd, so the order of the checks is part of the protocol.

import { countRefusal } from "../../base/refusals.js";
import { GrpcError, Status } from "../../net/grpc.js";
import { etcdError } from "../../protocol/etcd-errors.js";
import {
  type DeleteRangeRequest,
  type PutRequest,
  type RangeRequest,
  RangeRequest_SortOrder,
  RangeRequest_SortTarget,
  type RequestOp,
  type ResponseOp,
  type TxnRequest,
} from "../../protocol/generated/etcd_pb.js";
import { RESPONSE_MAX_BYTES, responseBytes } from "../../state/response-size.js";
import { checkOverlaps } from "./overlaps.js";

/** Of a request that goes into the log. */
export const WRITE_MAX_BYTES = 1.5 * 1024 * 1024;
/** The most that it may be raised to. With a full batch before it, such an entry still fits in a peer's frame. */
export const REQUEST_CEILING_BYTES = 10 * 1024 * 1024;
/** Of the longest of a Txn's three lists. A nested Txn may use what those around it left. */
export const TXN_LIST_MAX = 128;
/** Far from the depth at which a log entry could no longer be decoded. */
export const TXN_DEPTH_MAX = 32;
/** Of compares and operations in all branches, which the list limit alone lets grow to 100,000 and more. */
export const TXN_TOTAL_MAX = 8192;

/** Members may differ in these: they are checked before a request enters the log. */
export const REQUEST_LIMITS = { writeMaxBytes: WRITE_MAX_BYTES, txnListMax: TXN_LIST_MAX };

export function checkWriteSize(requestBytes: number, { writeMaxBytes } = REQUEST_LIMITS): void {
  if (requestBytes <= writeMaxBytes) return;
  countRefusal("request_size");
  throw etcdError("requestTooLarge");
}

/** For a write whose response was judged to fit before it was proposed, and has grown since. */
export function checkResponseSize(response: ResponseOp["response"]): void {
  const bytes = responseBytes(response);
  if (bytes <= RESPONSE_MAX_BYTES) return;
  countRefusal("response_size");
  throw new GrpcError(
    Status.RESOURCE_EXHAUSTED,
    `grpc: trying to send message larger than max (${bytes} vs. ${RESPONSE_MAX_BYTES}); ` +
      "any writes in the request were carried out; read in pages, with a limit",
  );
}

export function checkRange(request: RangeRequest): void {
  checkKey(request.key);
  if (!(request.sortOrder in RangeRequest_SortOrder && request.sortTarget in RangeRequest_SortTarget)) {
    throw etcdError("invalidSort");
  }
}

export function checkPut(request: PutRequest): void {
  checkKey(request.key);
  if (request.ignoreValue && request.value.length > 0) throw etcdError("valueProvided");
  if (request.ignoreLease && request.lease !== 0n) throw etcdError("leaseProvided");
}

export function checkDelete(request: DeleteRangeRequest): void {
  checkKey(request.key);
}

export function checkTxn(request: TxnRequest, { txnListMax } = REQUEST_LIMITS): void {
  if (checkTree(request, txnListMax, 1) > TXN_TOTAL_MAX) throw tooManyOperations();
  checkOverlaps(request.success);
  checkOverlaps(request.failure);
}

function tooManyOperations(): GrpcError {
  countRefusal("txn_size");
  return etcdError("tooManyOperations");
}

function checkKey(key: Uint8Array): void {
  if (key.length === 0) throw etcdError("emptyKey");
}

/** Returns how many compares and operations the Txn has, at every depth. */
function checkTree({ compare, success, failure }: TxnRequest, listMax: number, depth: number): number {
  const longest = Math.max(compare.length, success.length, failure.length);
  if (longest > listMax || depth > TXN_DEPTH_MAX) throw tooManyOperations();
  for (const { key } of compare) checkKey(key);
  let total = compare.length;
  for (const { request } of [...success, ...failure]) {
    total++;
    if (request.case === "requestTxn") total += checkTree(request.value, listMax - longest, depth + 1);
    else checkOperation(request);
  }
  return total;
}

function checkOperation(request: RequestOp["request"]): void {
  if (request.case === "requestRange") checkRange(request.value);
  else if (request.case === "requestPut") checkPut(request.value);
  else if (request.case === "requestDeleteRange") checkDelete(request.value);
  // etcd's answer to an empty operation, odd as it is.
  else throw etcdError("keyNotFound");
}
