// A server says only "permission denied". These say of what, and to whom.

import { messageOf } from "../../../base/errors.js";
import { ETCD_ERRORS } from "../../../protocol/etcd-errors.js";
import * as etcd from "../../../protocol/generated/etcd_codec.js";
import type { TxnRequest } from "../../../protocol/generated/etcd_pb.js";
import { describeKeys } from "./key-range.js";
import { DELETE, PUT, RANGE, REVOKE, TXN } from "./methods.js";

const NEEDS_SHOWN_MAX = 4;

/** A request that gets one of these had no effect, and a new token may fix it. */
const LOGIN_NEEDED = [
  ETCD_ERRORS.invalidToken[1],
  ETCD_ERRORS.userEmpty[1],
  // etcd's words, old and new, when users or roles have changed since the token was checked.
  "auth: revision in header is old",
  "etcdserver: revision of auth store is old",
];

/** These take an error, or the reason for which a watch was cancelled, which ends in the same words. */
export function wantsLogin(error: unknown): boolean {
  return LOGIN_NEEDED.some((text) => messageOf(error).endsWith(text));
}

export function isDenied(error: unknown): boolean {
  return messageOf(error).endsWith(ETCD_ERRORS.permissionDenied[1]);
}

export function isWrongPassword(error: unknown): boolean {
  return messageOf(error).includes("authentication failed");
}

/** The permissions that a request takes. */
export function describeNeeds(path: string, request: Uint8Array): string {
  switch (path) {
    case RANGE.path:
      return `read on ${describeKeys(etcd.RangeRequestCodec.decode(request))}`;
    case PUT.path:
      return `write on ${describeKeys(etcd.PutRequestCodec.decode(request))}`;
    case DELETE.path:
      return `write on ${describeKeys(etcd.DeleteRangeRequestCodec.decode(request))}`;
    case TXN.path: {
      const needs = [...new Set(needsOf(etcd.TxnRequestCodec.decode(request)))];
      const rest = needs.splice(NEEDS_SHOWN_MAX);
      return needs.join(", ") + (rest.length > 0 ? ` and ${rest.length} more` : "");
    }
    case REVOKE.path:
      return "write on every key of the lease";
    default:
      return path.startsWith("/etcdserverpb.Lease/") ? "to be a known user" : "the role root";
  }
}

/** Compares come last, as the one that fences a tenure's request is seldom at fault. */
function* needsOf({ compare, success, failure }: TxnRequest): Generator<string> {
  for (const { request } of [...success, ...failure]) {
    if (request.case === "requestTxn") yield* needsOf(request.value);
    else if (request.case)
      yield `${request.case === "requestRange" ? "read" : "write"} on ${describeKeys(request.value)}`;
  }
  for (const each of compare) yield `read on ${describeKeys(each)}`;
}
