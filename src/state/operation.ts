import type { Command } from "../protocol/generated/command_pb.js";
import type { DeleteRangeResponse, PutResponse, TxnResponse } from "../protocol/generated/etcd_pb.js";
import type { Actor } from "../protocol/generated/users_pb.js";
import { isKnown } from "./consul/consul.js";
import type { Outcome } from "./consul/outcome.js";

/** One change to the replicated state, and the client that asked for it, unless it is a member's own. */
export type Operation = Exclude<Command["operation"], { case: undefined }> & {
  readonly actor?: Actor | undefined;
  /** The leader's wall clock, or 0 if the last one still holds. */
  readonly timeMs?: bigint;
};

/** Undefined if it is of a kind that this release does not know. */
export function operationOf({ operation, actor, timeMs }: Command): Operation | undefined {
  if (operation.case === undefined) return undefined;
  if (operation.case === "auth" && operation.value.change.case === undefined) return undefined;
  if (operation.case === "consul" && !isKnown(operation.value)) return undefined;
  // A spread would cost a tenth of applying a put.
  return { case: operation.case, value: operation.value, actor, timeMs } as Operation;
}

/** Every result but Consul's carries the store's revision after the operation. */
interface Applied {
  readonly revision: bigint;
}

/** etcd's responses have a header with the revision alone, nested as etcd nests it; the API adds the ids. */
export interface Results {
  put: PutResponse;
  deleteRange: DeleteRangeResponse;
  txn: TxnResponse;
  compact: Applied;
  grantLease: Applied;
  revokeLease: Applied;
  /** The TTL of each lease in the request, in order: 0 for one that is gone, or `RENEWAL_DENIED`. */
  renewLeases: Applied & { readonly ttlSeconds: readonly number[] };
  /** The leases that really ended; a void verdict is left out. */
  expireLeases: Applied & { readonly ids: readonly bigint[] };
  /** The leases whose verdict still held. */
  noteRemaining: Applied & { readonly ids: readonly bigint[] };
  advertise: Applied;
  auth: Applied;
  scrub: Applied;
  event: Applied;
  jumpRevision: Applied;
  consul: Outcome;
}

export type Result = Results[Operation["case"]];
