import { messageOf } from "../../../base/errors.js";
import { GrpcError, Status } from "../../../net/grpc.js";
import { AuthMethods } from "../../../protocol/generated/auth_codec.js";
import {
  KVMethods,
  LeaseMethods,
  MaintenanceMethods,
  WatchMethods,
} from "../../../protocol/generated/etcd_codec.js";
import type { ResponseHeader } from "../../../protocol/generated/etcd_pb.js";
import { LibraryMethods } from "../../../protocol/generated/library_codec.js";
import type { Codec } from "../../../protocol/protobuf/codec.js";
import { ConnectionError } from "./connection.js";

export interface Method<Request, Response> {
  readonly path: string;
  encode(request: Request): Uint8Array;
  /** Throws a `ConnectionError` for bytes that are no such message. */
  decode(bytes: Uint8Array): Response;
}

export function method<Request, Response>(rpc: {
  readonly path: string;
  readonly input: Pick<Codec<unknown, Request>, "encode">;
  readonly output: Pick<Codec<Response>, "decode">;
}): Method<Request, Response> {
  const { path, input, output } = rpc;
  return {
    path,
    encode: input.encode,
    decode(bytes) {
      try {
        return output.decode(bytes);
      } catch (error) {
        const name = path.slice(path.lastIndexOf(".") + 1);
        throw new ConnectionError(`its answer to ${name} is malformed: ${messageOf(error)}`, false);
      }
    },
  };
}

export const RANGE = method(KVMethods.range);
export const PUT = method(KVMethods.put);
export const DELETE = method(KVMethods.deleteRange);
export const TXN = method(KVMethods.txn);
export const WATCH = method(WatchMethods.watch);
export const GRANT = method(LeaseMethods.leaseGrant);
export const REVOKE = method(LeaseMethods.leaseRevoke);
export const KEEP_ALIVE = method(LeaseMethods.leaseKeepAlive);
export const STATUS = method(MaintenanceMethods.status);
export const AUTHENTICATE = method(AuthMethods.authenticate);
// Tenure alone has these.
export const BATCH = method(LibraryMethods.batch);
export const IDENTIFY = method(LibraryMethods.identify);
export const AWAIT_TURN = method(LibraryMethods.awaitTurn);

export function lacksMethod(error: unknown): boolean {
  return error instanceof GrpcError && error.status === Status.UNIMPLEMENTED;
}

export type RequestOf<M> = M extends Method<infer Request, unknown> ? Request : never;

export function revisionOf(response: { header?: ResponseHeader | undefined }): bigint {
  return response.header?.revision ?? 0n;
}
