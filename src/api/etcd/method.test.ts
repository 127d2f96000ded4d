import { expect, test } from "vitest";
import { encode } from "../../../test/support/grpc.js";
import { KV, Watch } from "../../protocol/generated/etcd_pb.js";
import { TXN_TOTAL_MAX } from "./checks.js";
import { decode, FIELDS_MAX } from "./method.js";

const { txn, put } = KV.method;
const key = Buffer.from("key");

test("the largest Txn and the largest value are decoded", () => {
  const value = {
    ...{ key, rangeEnd: key, limit: 1n, revision: 1n, sortOrder: 1, sortTarget: 1 },
    ...{ serializable: true, keysOnly: true, countOnly: true },
    ...{ minModRevision: 1n, maxModRevision: 1n, minCreateRevision: 1n, maxCreateRevision: 1n },
  };
  const success = Array(TXN_TOTAL_MAX).fill({ request: { case: "requestRange", value } });
  expect(decode(txn.input, encode(txn, { success })).success).toHaveLength(TXN_TOTAL_MAX);
  expect(decode(put.input, encode(put, { key, value: Buffer.alloc(1e6), lease: 1n })).lease).toBe(1n);
});

test("a request of too many fields is refused, wherever they are", () => {
  const compares = Buffer.alloc(2 * (FIELDS_MAX + 1), Uint8Array.of(0x0a, 0));
  const wrapped = (tag, bytes) =>
    Buffer.concat([Uint8Array.of(tag), encode(put, { key: bytes }).subarray(1)]);
  expect(() => decode(txn.input, compares)).toThrow("too many operations");
  expect(() => decode(txn.input, wrapped(0x12, wrapped(0x22, compares)))).toThrow("too many operations");
  const filters = wrapped(0x0a, wrapped(0x2a, Buffer.alloc(FIELDS_MAX)));
  expect(() => decode(Watch.method.watch.input, filters)).toThrow(`more than ${FIELDS_MAX} fields`);
  // As the bytes of `lease`, which is a number.
  expect(() => decode(put.input, wrapped(0x1a, compares))).toThrow("wrong wire type");
});
