import type { ResponseOp } from "../protocol/generated/etcd_pb.js";
import type { KeyValue } from "../protocol/generated/mvcc_pb.js";

/**
 * As in etcd. A transaction can ask for the whole store many times over. Once its response is past this, its later
 * ranges come back empty, so the API must refuse such a response instead of sending it.
 */
export const RESPONSE_MAX_BYTES = 2 ** 31 - 1;
/** The most that a key's four numbers and its framing can take. */
export const KEY_OVERHEAD_BYTES = 64;

/** About what its keys and values come to on the wire. */
export function responseBytes(response: ResponseOp["response"]): number {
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
