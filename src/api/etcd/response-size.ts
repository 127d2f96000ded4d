import type { ResponseOp } from "../../wire/generated/etcd_pb.js";
import type { KeyValue } from "../../wire/generated/mvcc_pb.js";
import { GrpcError, Status } from "../../wire/grpc.js";

/** A Txn can ask for the whole store many times over, which no buffer could hold. */
export const RESPONSE_MAX_BYTES = 512 * 1024 * 1024;
/** The most that a key's four numbers and its framing can take. */
const KEY_OVERHEAD_BYTES = 64;

/** Refuses a response that is too large, before any memory is spent on encoding it. */
export function checkResponseSize(response: ResponseOp["response"]): void {
  const bytes = responseBytes(response);
  if (bytes <= RESPONSE_MAX_BYTES) return;
  throw new GrpcError(
    Status.RESOURCE_EXHAUSTED,
    `grpc: trying to send message larger than max (${bytes} vs. ${RESPONSE_MAX_BYTES}); ` +
      "any writes in the request were carried out; read in pages, with a limit",
  );
}

function responseBytes(response: ResponseOp["response"]): number {
  switch (response.case) {
    case "responseRange":
      return keysBytes(response.value.kvs);
    case "responseDeleteRange":
      return keysBytes(response.value.prevKvs);
    case "responsePut":
      return response.value.prevKv ? keysBytes([response.value.prevKv]) : 0;
    case "responseTxn":
      return response.value.responses.reduce((sum, each) => sum + responseBytes(each.response), 0);
    case undefined:
      return 0;
  }
}

function keysBytes(kvs: readonly KeyValue[]): number {
  return kvs.reduce((sum, { key, value }) => sum + key.length + value.length + KEY_OVERHEAD_BYTES, 0);
}
