import { create, type DescMessage, fromBinary, toBinary, toJsonString } from "@bufbuild/protobuf";
import fc from "fast-check";
import { expect, test } from "vitest";
import { GrpcError } from "../../../net/grpc.js";
import { Cluster, KV, Lease, Watch } from "../../../protocol/generated/etcd_pb.js";
import { VALUES_MAX } from "./json-values.js";
import { REQUESTS_MAX, readRequests } from "./requests.js";
import { GATEWAY_ROUTES } from "./routes.js";

const MAX_BYTES = 2 ** 21;
const read = (rpc, body) => readRequests(rpc, body, MAX_BYTES).map((bytes) => fromBinary(rpc.input, bytes));

test("64-bit numbers keep every digit, bare or quoted, and digits inside a string stay as they are", () => {
  const ids = read(
    Lease.method.leaseKeepAlive,
    '{"ID":9223372036854775807}\n{"ID":"-9223372036854775808"}{"ID":7}',
  );
  expect(ids.map(({ ID }) => ID)).toEqual([2n ** 63n - 1n, -(2n ** 63n), 7n]);
  const body = String.raw`{"peerURLs":["a\" 12345678901234567 }"],"ID":18446744073709551615}`;
  expect(read(Cluster.method.memberUpdate, body)).toMatchObject([
    { ID: 2n ** 64n - 1n, peerURLs: ['a" 12345678901234567 }'] },
  ]);
});

test.each([
  ['{"key":"plain text"}', "key must be a string in base64"],
  ['{"key":"abc"}', "key must be a string in base64"],
  ['{"key":[256]}', "key must be a string in base64"],
  ['{"target":"create"}', "target must be one of VERSION, CREATE, MOD, VALUE, LEASE"],
  ['{"lease":9223372036854775808}', "lease must be a 64-bit integer"],
  ['{"lease":1e18}', "lease must be a 64-bit integer"],
  ['{"lease":""}', "lease must be a 64-bit integer"],
  ['{"version":1,"lease":1}', "give version or lease, not both"],
  ["null", "compare must be an object"],
  ['{"key":secret}', /^json: the body is not valid JSON$/],
  ['{"key":"', "the body ends in the middle of a value"],
  ["[".repeat(300), "nested more than 200 deep"],
])("the compare %s is refused", (compare, reason) => {
  expect(() => read(KV.method.txn, `{"compare":[${compare}]}`)).toThrow(reason);
});

test("a body is bounded in messages and in their size, whatever its escapes", () => {
  expect(read(Watch.method.watch, "{}".repeat(REQUESTS_MAX))).toHaveLength(REQUESTS_MAX);
  expect(() => read(Watch.method.watch, "{}".repeat(REQUESTS_MAX + 1))).toThrow("more than 10000 requests");
  const value = Buffer.alloc(MAX_BYTES).toString("base64");
  expect(() => read(KV.method.put, JSON.stringify({ value }))).toThrow(
    "larger than max (2097157 vs. 2097152)",
  );
  expect(() => read(KV.method.put, `{"a":"${'\\"'.repeat(1_570_000)}`)).toThrow("ends in the middle");
});

test("what the protobuf library writes is read back, in either spelling", () => {
  const rpc = KV.method.range;
  const request = create(rpc.input, {
    rangeEnd: Uint8Array.of(251, 255),
    sortTarget: 3,
    minModRevision: -1n,
  });
  for (const useProtoFieldName of [true, false]) {
    const body = toJsonString(rpc.input, request, { useProtoFieldName });
    expect(readRequests(rpc, body, MAX_BYTES)).toEqual([toBinary(rpc.input, request)]);
  }
});

test("a body of too many values is refused, and a string of any number of escapes is read", () => {
  expect(() => read(KV.method.txn, `{"compare":[${"{},".repeat(VALUES_MAX)}{}]}`)).toThrow(
    "names and values",
  );
  const [request] = read(KV.method.put, `{"key":"YQ==${"\\n".repeat(7_500_000)}"}`);
  expect([...request.key]).toEqual([97]);
});

test("any value in any field of any route is read or refused, and never a bug", () => {
  const leaf = fc.oneof(
    fc.jsonValue({ maxDepth: 1 }),
    fc.constantFrom("YQ==", "\ud800", 1, 2 ** 31, -1, [1]),
  );
  const bodyOf = (schema: DescMessage, depth = 0) => {
    const fields = schema.fields.map(({ name, message, fieldKind }) => {
      const one = message && depth < 2 ? bodyOf(message, depth + 1) : leaf;
      return [name, fc.oneof(leaf, fieldKind === "list" ? fc.array(one, { maxLength: 2 }) : one)];
    });
    return fc.oneof(fc.constant({}), ...fields.map(([name, value]) => fc.record({ [name]: value })));
  };
  const outcomes = { read: 0, refused: 0 };
  for (const rpc of GATEWAY_ROUTES.values()) {
    for (const body of fc.sample(bodyOf(rpc.input), { seed: 1, numRuns: 100 })) {
      try {
        read(rpc, JSON.stringify(body));
        outcomes.read++;
      } catch (error) {
        if (!(error instanceof GrpcError)) throw error;
        outcomes.refused++;
      }
    }
  }
  expect(Math.min(outcomes.read, outcomes.refused)).toBeGreaterThan(1000);
});
