// Reads requests as etcd's gateway does. The protobuf library's own reader cannot skip unknown fields
// without also skipping a misspelt enum, which would turn one compare into another, and it takes plain
// text for base64.
import {
  type DescEnum,
  type DescField,
  type DescMessage,
  type DescMethod,
  ScalarType,
  toBinary,
} from "@bufbuild/protobuf";
import { type ReflectMessage, reflect } from "@bufbuild/protobuf/reflect";
import { countRefusal } from "../../../base/refusals.js";
import { GrpcError, Status } from "../../../net/grpc.js";
import { badRequest, jsonValues } from "./json-values.js";

export const REQUESTS_MAX = 10_000;

const INTEGER = /^-?\d{1,20}$/;
const BASE64 = /^[A-Za-z0-9+/]*={0,2}$/;

/** The messages in a body: any number for a stream of requests, and else the first, or an empty one. */
export function readRequests(rpc: DescMethod, body: string, messageMaxBytes: number): Uint8Array[] {
  const streams = rpc.methodKind === "bidi_streaming";
  const requests: Uint8Array[] = [];
  for (const value of jsonValues(body)) {
    const bytes = toBinary(rpc.input, messageOf(rpc.input, value ?? {}, "the request").message);
    if (bytes.length > messageMaxBytes) {
      const sizes = `(${bytes.length} vs. ${messageMaxBytes})`;
      countRefusal("request_size");
      throw new GrpcError(Status.RESOURCE_EXHAUSTED, `grpc: received message larger than max ${sizes}`);
    }
    if (!streams) return [bytes];
    if (requests.push(bytes) > REQUESTS_MAX)
      throw badRequest(`the body has more than ${REQUESTS_MAX} requests`);
  }
  return streams ? requests : [new Uint8Array()];
}

function messageOf(schema: DescMessage, json: unknown, name: string): ReflectMessage {
  if (typeof json !== "object" || json === null || Array.isArray(json))
    throw badRequest(`${name} must be an object`);
  const given = json as Record<string, unknown>;
  const message = reflect(schema);
  for (const field of schema.fields) {
    const value = given[field.jsonName] ?? given[field.name];
    if (value === undefined || value === null) continue;
    const rival = field.oneof && message.oneofCase(field.oneof);
    if (rival) throw badRequest(`give ${rival.name} or ${field.name}, not both`);
    if (field.fieldKind !== "list") message.set(field, readValue(field, value));
    else if (Array.isArray(value)) for (const item of value) message.get(field).add(readValue(field, item));
    else throw badRequest(`${field.name} must be an array`);
  }
  return message;
}

function readValue(field: DescField, json: unknown): unknown {
  if (field.message) return messageOf(field.message, json, field.name);
  const [value, expected] = field.enum ? enumOf(field.enum, json) : scalarOf(field.scalar, json);
  if (value === undefined) throw badRequest(`${field.name} must be ${expected}`);
  return value;
}

/** The value, unless the JSON does not fit, and what would fit. */
type Reading = [value: unknown, expected: string];

function enumOf({ values }: DescEnum, json: unknown): Reading {
  const value =
    typeof json === "number" && json === (json | 0) ? json : values.find(({ name }) => name === json)?.number;
  return [value, `one of ${values.map(({ name }) => name).join(", ")}`];
}

function scalarOf(type: ScalarType | undefined, json: unknown): Reading {
  switch (type) {
    case ScalarType.BOOL:
      return [typeof json === "boolean" ? json : undefined, "true or false"];
    case ScalarType.STRING:
      // The round trip mends half a surrogate pair, which has no UTF-8.
      return [typeof json === "string" ? Buffer.from(json).toString() : undefined, "a string"];
    case ScalarType.BYTES:
      return [bytesOf(json), "a string in base64, with its padding"];
    case ScalarType.INT64:
      return [integerOf(json, BigInt.asIntN), "a 64-bit integer"];
    case ScalarType.UINT64:
      return [integerOf(json, BigInt.asUintN), "an unsigned 64-bit integer"];
    default:
      throw new Error(`no request has a field of scalar type ${type}`);
  }
}

function bytesOf(json: unknown): Uint8Array | undefined {
  if (Array.isArray(json)) {
    return json.every((byte) => typeof byte === "number" && byte === (byte & 0xff))
      ? Uint8Array.from(json)
      : undefined;
  }
  if (typeof json !== "string") return undefined;
  // The `base64` command breaks its lines.
  const text = json.replace(/[\r\n]/g, "");
  return text.length % 4 === 0 && BASE64.test(text) ? Buffer.from(text, "base64") : undefined;
}

function integerOf(json: unknown, wrap: (bits: number, value: bigint) => bigint): bigint | undefined {
  const exact = typeof json === "string" ? INTEGER.test(json) : Number.isSafeInteger(json);
  if (!exact) return undefined;
  const value = BigInt(json as string | number);
  return wrap(64, value) === value ? value : undefined;
}
