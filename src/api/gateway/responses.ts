// Responses and errors in the spelling of etcd's gateway.
import { STATUS_CODES } from "node:http";
import { type DescMethod, fromBinary, toJsonString } from "@bufbuild/protobuf";
import { countRefusal } from "../../base/refusals.js";
import { GrpcError, Status } from "../../wire/grpc.js";

/** As gRPC would send it. Its JSON is up to seven times as long, and must fit in one string. */
export const RESPONSE_MAX_BYTES = 64 * 1024 * 1024;

const HTTP_STATUSES: Readonly<Record<number, number>> = {
  [Status.CANCELLED]: 408,
  [Status.INVALID_ARGUMENT]: 400,
  [Status.DEADLINE_EXCEEDED]: 504,
  [Status.NOT_FOUND]: 404,
  [Status.ALREADY_EXISTS]: 409,
  [Status.PERMISSION_DENIED]: 403,
  [Status.RESOURCE_EXHAUSTED]: 429,
  [Status.FAILED_PRECONDITION]: 412,
  [Status.ABORTED]: 409,
  [Status.OUT_OF_RANGE]: 400,
  [Status.UNIMPLEMENTED]: 501,
  [Status.UNAVAILABLE]: 503,
  [Status.UNAUTHENTICATED]: 401,
};

export function httpStatusOf({ status }: GrpcError): number {
  return HTTP_STATUSES[status] ?? 500;
}

export function responseText(rpc: DescMethod, bytes: Uint8Array): string {
  if (bytes.length > RESPONSE_MAX_BYTES) {
    countRefusal("response_size");
    const sizes = `(${bytes.length} vs. ${RESPONSE_MAX_BYTES})`;
    throw new GrpcError(Status.RESOURCE_EXHAUSTED, `grpc: trying to send message larger than max ${sizes}`);
  }
  return toJsonString(rpc.output, fromBinary(rpc.output, bytes), { useProtoFieldName: true });
}

export function errorText({ status, message }: GrpcError): string {
  return JSON.stringify({ error: message, message, code: status });
}

/** The last line of a stream that failed. */
export function streamErrorText(error: GrpcError): string {
  const { status, message } = error;
  const code = httpStatusOf(error);
  return `${JSON.stringify({ error: { grpc_code: status, http_code: code, message, http_status: STATUS_CODES[code] } })}\n`;
}
