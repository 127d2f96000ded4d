import { create } from "@bufbuild/protobuf";
import { CompactionResponseSchema, KV, type TxnRequest } from "../../protocol/generated/etcd_pb.js";
import { requireFor } from "../../state/auth/needs.js";
import { isReadOnly } from "../../state/classify.js";
import { rangeOf } from "../../state/key-range.js";
import type { Authenticator } from "../auth/authenticator.js";
import type { Need } from "../auth/authorized-call.js";
import { authenticate } from "../auth/credentials.js";
import {
  checkDelete,
  checkPut,
  checkRange,
  checkResponseSize,
  checkTxn,
  checkWriteSize,
  REQUEST_LIMITS,
} from "./checks.js";
import type { EtcdMember } from "./member.js";
import { type Route, unary } from "./method.js";
import { RangeReader } from "./range-reader.js";
import { ReadCost } from "./read-cost.js";
import type { SlicedReads } from "./sliced-reads.js";

export function kvRoutes(
  member: EtcdMember,
  authenticator: Authenticator,
  reads: SlicedReads,
  limits = REQUEST_LIMITS,
): Route[] {
  return [
    unary(member, KV.method.range, async (request, _, metadata) => {
      checkRange(request);
      const authorized = authenticate(authenticator, metadata);
      const need: Need = (access) => access.require("read", rangeOf(request));
      // As in etcd, a refusal comes after the quorum has answered. Health checks take it as proof of one.
      if (!request.serializable) await member.confirmRead();
      else await authorized.catchUpFor(need);
      return () => {
        if (request.rangeEnd.length === 0) {
          authorized.check(need);
          return member.state.range(request);
        }
        return reads.answer((keys) => {
          authorized.check(need);
          return new RangeReader(member, keys, metadata).range(request);
        });
      };
    }),

    unary(member, KV.method.put, async (request, requestBytes, metadata) => {
      checkPut(request);
      checkWriteSize(requestBytes, limits);
      const response = await authenticate(authenticator, metadata).write({ case: "put", value: request });
      return () => response;
    }),

    unary(member, KV.method.deleteRange, async (request, requestBytes, metadata) => {
      checkDelete(request);
      checkWriteSize(requestBytes, limits);
      const authorized = authenticate(authenticator, metadata);
      const cost = new ReadCost(member, metadata).deletion(request);
      const need: Need = (access, state) =>
        requireFor(state, access, { case: "deleteRange", value: request });
      if (!cost.slight && authorized.refusal(need)) await authorized.admit(need);
      // No limit refuses a delete, so only its answer is lost.
      const tooLarge = cost.refusal("the keys were deleted, but cannot be shown");
      const value = tooLarge ? { ...request, prevKv: false } : request;
      const response = await authorized.write({ case: "deleteRange", value });
      if (tooLarge) throw tooLarge;
      checkResponseSize({ case: "responseDeleteRange", value: response });
      return () => response;
    }),

    unary(member, KV.method.txn, async (request, requestBytes, metadata) => {
      checkTxn(request, limits);
      const authorized = authenticate(authenticator, metadata);
      const need: Need = (access, state) => requireFor(state, access, { case: "txn", value: request });
      if (isReadOnly(request)) {
        if (!asksForStale(request)) await member.confirmRead();
        else await authorized.catchUpFor(need);
        return () =>
          reads.answer((keys) => {
            authorized.check(need);
            new ReadCost(member, metadata).txn(request).checkWidth();
            return new RangeReader(member, keys, metadata).txn(request);
          });
      }
      checkWriteSize(requestBytes, limits);
      const cost = new ReadCost(member, metadata, requestBytes).txn(request);
      if (!cost.slight && authorized.refusal(need)) await authorized.admit(need);
      cost.check();
      const response = await authorized.write({ case: "txn", value: request });
      checkResponseSize({ case: "responseTxn", value: response });
      return () => response;
    }),

    unary(member, KV.method.compact, async (request, _, metadata) => {
      const { revision } = await authenticate(authenticator, metadata).write({
        case: "compact",
        value: request,
      });
      return () => create(CompactionResponseSchema, { header: { revision } });
    }),
  ];
}

/** A Txn of compares alone has not asked. etcd would answer it from stale state. */
function asksForStale({ success, failure }: TxnRequest): boolean {
  const operations = [...success, ...failure];
  return (
    operations.length > 0 &&
    operations.every(({ request }) => request.case === "requestRange" && request.value.serializable)
  );
}
