// Responses and errors in the spelling of etcd's gateway.
import { STATUS_CODES } from "node:http";
import {
  type DescField,
  type DescMessage,
  type DescMethod,
  fromBinary,
  toJsonString,
} from "@bufbuild/protobuf";
import { BinaryReader } from "@bufbuild/protobuf/wire";
import { present } from "../../../base/assert.js";
import { countRefusal } from "../../../base/refusals.js";
import { GrpcError, Status } from "../../../net/grpc.js";
import type { Steps } from "../../../state/steps.js";
import { TextPieces } from "../../pieces.js";

/** As gRPC would send it. Its JSON is up to seven times as long, and must fit in one string. */
export const RESPONSE_MAX_BYTES = 64 * 1024 * 1024;
/** A longer message is turned into JSON field by field. */
const WHOLE_MAX_BYTES = 2048;
const MESSAGE_COST = 16;
const BYTES_PER_JSON_COST = 16;

const HTTP_STATUSES: Readonly<Record<number, number>> = {
  [Status.CANCELLED]: 408,
  [Status.INVALID_ARGUMENT]: 400,
  [Status.DEADLINE_EXCEEDED]: 504,
  [Status.NOT_FOUND]: 404,
  [Status.ALREADY_EXISTS]: 409,
  [Status.PERMISSION_DENIED]: 403,
  [Status.RESOURCE_EXHAUSTED]: 429,
  [Status.FAILED_PRECONDITION]: 400,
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
  checkSize(bytes);
  return textOf(rpc.output, bytes);
}

/** The same text, for a long response. */
export function* responseInSteps(rpc: DescMethod, bytes: Uint8Array): Steps<Uint8Array> {
  checkSize(bytes);
  const text = new TextPieces();
  yield* addMessage(text, rpc.output, bytes);
  return yield* text.join();
}

function checkSize({ length }: Uint8Array): void {
  if (length <= RESPONSE_MAX_BYTES) return;
  countRefusal("response_size");
  const sizes = `(${length} vs. ${RESPONSE_MAX_BYTES})`;
  throw new GrpcError(Status.RESOURCE_EXHAUSTED, `grpc: trying to send message larger than max ${sizes}`);
}

function textOf(schema: DescMessage, bytes: Uint8Array): string {
  return toJsonString(schema, fromBinary(schema, bytes), { useProtoFieldName: true });
}

/** It relies on what Tenure's encoders do: a list's items are in a row, and no other field comes twice. */
function* addMessage(text: TextPieces, schema: DescMessage, bytes: Uint8Array): Steps<void> {
  if (bytes.length <= WHOLE_MAX_BYTES) {
    text.add(textOf(schema, bytes));
    yield MESSAGE_COST + bytes.length / BYTES_PER_JSON_COST;
    return;
  }
  const reader = new BinaryReader(bytes);
  let last: DescField | undefined;
  while (reader.pos < reader.len) {
    const start = reader.pos;
    const [number, wireType] = reader.tag();
    const field = present(
      schema.fields.find((each) => each.number === number),
      "a response has only known fields",
    );
    const list = field.fieldKind === "list";
    if (field === last) text.add(",");
    else text.add(`${last ? `${endOf(last)},` : "{"}"${field.name}":${list ? "[" : ""}`);
    last = field;
    if (field.message) yield* addMessage(text, field.message, reader.bytes());
    else {
      reader.skip(wireType);
      const alone = textOf(schema, bytes.subarray(start, reader.pos));
      text.add(alone.slice(alone.indexOf(":") + (list ? 2 : 1), list ? -2 : -1));
      yield MESSAGE_COST + alone.length / BYTES_PER_JSON_COST;
    }
  }
  text.add(`${endOf(last)}}`);
}

function endOf(field: DescField | undefined): string {
  return field?.fieldKind === "list" ? "]" : "";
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
