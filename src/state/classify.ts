import type { RequestOp, TxnRequest } from "../protocol/generated/etcd_pb.js";
import { type Consul, mayAdd } from "./consul/consul.js";
import type { Operation } from "./operation.js";

/** Whether no branch, at any depth, writes. */
export function isReadOnly(txn: TxnRequest): boolean {
  return !includes(txn, "requestPut") && !includes(txn, "requestDeleteRange");
}

/** Whether it can add keys, values or leases. A full store must still take everything else. */
export function mayGrow(operation: Operation, state: { readonly consul: Consul }): boolean {
  if (operation.case === "txn") return includes(operation.value, "requestPut");
  if (operation.case === "consul") return mayAdd(operation.value, state.consul.tables);
  return operation.case === "put" || operation.case === "grantLease";
}

export function leasesNamedBy(operation: Operation): readonly bigint[] {
  switch (operation.case) {
    case "grantLease":
    case "revokeLease":
      return [operation.value.id];
    case "renewLeases":
      return operation.value.ids;
    case "expireLeases":
    case "noteRemaining":
      return operation.value.leases.map(({ id }) => id);
    default:
      return [];
  }
}

function includes(txn: TxnRequest, kind: RequestOp["request"]["case"]): boolean {
  const matches = ({ request }: RequestOp): boolean =>
    request.case === "requestTxn" ? includes(request.value, kind) : request.case === kind;
  return txn.success.some(matches) || txn.failure.some(matches);
}
