import {
  create,
  type DescMessage,
  fromBinary,
  type MessageInitShape,
  type MessageShape,
  toBinary,
} from "@bufbuild/protobuf";
import { messageOf } from "../../base/errors.js";
import { Auth } from "../../wire/generated/auth_pb.js";
import * as etcd from "../../wire/generated/etcd_pb.js";
import { ConnectionError } from "./connection.js";

export interface Method<Request, Response> {
  readonly path: string;
  encode(request: Request): Uint8Array;
  /** Throws a `ConnectionError` for bytes that are no such message. */
  decode(bytes: Uint8Array): Response;
}

export function method<In extends DescMessage, Out extends DescMessage>(
  name: string,
  input: In,
  output: Out,
): Method<MessageInitShape<In>, MessageShape<Out>> {
  return {
    path: `/etcdserverpb.${name}`,
    encode: (request) => toBinary(input, create(input, request)),
    decode(bytes) {
      try {
        return fromBinary(output, bytes);
      } catch (error) {
        throw new ConnectionError(`its answer to ${name} is malformed: ${messageOf(error)}`, false);
      }
    },
  };
}

export const RANGE = method("KV/Range", etcd.RangeRequestSchema, etcd.RangeResponseSchema);
export const PUT = method("KV/Put", etcd.PutRequestSchema, etcd.PutResponseSchema);
export const DELETE = method("KV/DeleteRange", etcd.DeleteRangeRequestSchema, etcd.DeleteRangeResponseSchema);
export const TXN = method("KV/Txn", etcd.TxnRequestSchema, etcd.TxnResponseSchema);
export const WATCH = method("Watch/Watch", etcd.WatchRequestSchema, etcd.WatchResponseSchema);
export const GRANT = method("Lease/LeaseGrant", etcd.LeaseGrantRequestSchema, etcd.LeaseGrantResponseSchema);
export const REVOKE = method(
  "Lease/LeaseRevoke",
  etcd.LeaseRevokeRequestSchema,
  etcd.LeaseRevokeResponseSchema,
);
export const KEEP_ALIVE = method(
  "Lease/LeaseKeepAlive",
  etcd.LeaseKeepAliveRequestSchema,
  etcd.LeaseKeepAliveResponseSchema,
);
export const STATUS = method("Maintenance/Status", etcd.StatusRequestSchema, etcd.StatusResponseSchema);
export const AUTHENTICATE = method(
  "Auth/Authenticate",
  Auth.method.authenticate.input,
  Auth.method.authenticate.output,
);

export type RequestOf<M> = M extends Method<infer Request, unknown> ? Request : never;

export function revisionOf(response: { header?: etcd.ResponseHeader | undefined }): bigint {
  return response.header?.revision ?? 0n;
}
