// The headers and trailers of gRPC's responses.

import { encodeStatusText, type GrpcError } from "../../../net/grpc.js";
import { commonField, type EncodedField, field } from "../../../net/http2/header-encoder.js";

/** Escaping makes a character nine bytes at most, and the trailers must fit in one frame. */
const TEXT_MAX_LENGTH = 1500;
const CONTENT_TYPE = commonField("content-type", "application/grpc");

export const HEADERS: readonly EncodedField[] = [commonField(":status", "200"), CONTENT_TYPE];
export const OK: readonly EncodedField[] = [commonField("grpc-status", "0")];

/** Less than an error, whose stack would cost more than all the rest of a refusal. */
export type Failure = Pick<GrpcError, "status" | "message">;

/** A member that sheds load fails many calls with one error. */
let last: { readonly failure: Failure; readonly trailers: readonly EncodedField[] } | undefined;

export function trailersOf(failure: Failure): readonly EncodedField[] {
  if (last?.failure !== failure) last = { failure, trailers: encodeFailure(failure) };
  return last.trailers;
}

function encodeFailure({ status, message }: Failure): EncodedField[] {
  // HTTP/2 allows no space at either end of a value.
  const text = encodeStatusText(message.slice(0, TEXT_MAX_LENGTH)).replace(/^ | $/g, "%20");
  return [field("grpc-status", String(status)), field("grpc-message", text)];
}

/** A whole response that is only a status. */
export function refusalOf(failure: Failure, httpStatus?: number): EncodedField[] {
  const headers = httpStatus === undefined ? HEADERS : [field(":status", String(httpStatus)), CONTENT_TYPE];
  return [...headers, ...trailersOf(failure)];
}
