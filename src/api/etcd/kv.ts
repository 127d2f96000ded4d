import { create } from "@bufbuild/protobuf";
import type { Member } from "../../member/member.js";
import { isReadOnly } from "../../state/classify.js";
import {
  CompactionResponseSchema,
  KV,
  type TxnRequest,
  type TxnResponse,
} from "../../wire/generated/etcd_pb.js";
import { checkDelete, checkPut, checkRange, checkResponseSize, checkTxn, checkWriteSize } from "./checks.js";
import { type Route, unary } from "./method.js";

export function kvRoutes(member: Member): Route[] {
  return [
    unary(member, KV.method.range, async (request) => {
      checkRange(request);
      if (!request.serializable) await member.confirmRead();
      return () => {
        const response = member.state.range(request);
        checkResponseSize({ case: "responseRange", value: response });
        return response;
      };
    }),

    unary(member, KV.method.put, async (request, requestBytes) => {
      checkPut(request);
      checkWriteSize(requestBytes);
      const response = await member.write({ case: "put", value: request });
      return () => response;
    }),

    unary(member, KV.method.deleteRange, async (request, requestBytes) => {
      checkDelete(request);
      checkWriteSize(requestBytes);
      const response = await member.write({ case: "deleteRange", value: request });
      checkResponseSize({ case: "responseDeleteRange", value: response });
      return () => response;
    }),

    unary(member, KV.method.txn, async (request, requestBytes) => {
      checkTxn(request);
      if (isReadOnly(request)) {
        if (!asksForStale(request)) await member.confirmRead();
        return () => sized(member.state.readTxn(request));
      }
      checkWriteSize(requestBytes);
      const response = sized(await member.write({ case: "txn", value: request }));
      return () => response;
    }),

    unary(member, KV.method.compact, async (request) => {
      const { revision } = await member.write({ case: "compact", value: request });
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

function sized(response: TxnResponse): TxnResponse {
  checkResponseSize({ case: "responseTxn", value: response });
  return response;
}
