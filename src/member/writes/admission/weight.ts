import type { TxnRequest } from "../../../protocol/generated/etcd_pb.js";
import type { Operation } from "../../../state/operation.js";

/** What a write, and each key in it, costs beside its bytes: in work, and at most in the store. */
const WRITE_OVERHEAD_BYTES = 256;

/** About what an operation puts on the log, and no less than it can add to the store. */
export function weightOf({ case: kind, value }: Operation): number {
  if (kind === "put") return WRITE_OVERHEAD_BYTES + value.key.length + value.value.length;
  if (kind === "deleteRange") return WRITE_OVERHEAD_BYTES + value.key.length + value.rangeEnd.length;
  if (kind === "txn") return weightOfTxn(value);
  if (kind !== "consul") return WRITE_OVERHEAD_BYTES;
  // A session has a timer, a name and a place among its member's.
  if (value.change.case !== "transaction") return 4 * WRITE_OVERHEAD_BYTES;
  let weight = 0;
  for (const step of value.change.value.steps)
    weight += WRITE_OVERHEAD_BYTES + step.key.length + step.value.length;
  return weight;
}

function weightOfTxn({ compare, success, failure }: TxnRequest): number {
  let weight = WRITE_OVERHEAD_BYTES;
  for (const { key, rangeEnd, targetUnion: operand } of compare)
    weight += key.length + rangeEnd.length + (operand.case === "value" ? operand.value.length : 0);
  for (const branch of [success, failure]) {
    for (const { request } of branch) {
      if (request.case === "requestTxn") weight += weightOfTxn(request.value);
      else if (request.case !== undefined) {
        const rest = request.case === "requestPut" ? request.value.value : request.value.rangeEnd;
        weight += WRITE_OVERHEAD_BYTES + request.value.key.length + rest.length;
      }
    }
  }
  return weight;
}
