import { readdirSync } from "node:fs";
import {
  create,
  type DescField,
  type DescMessage,
  fromBinary,
  ScalarType,
  toBinary,
} from "@bufbuild/protobuf";
import fc from "fast-check";
import { expect, test } from "vitest";
import { CODECS } from "../generated/codecs.js";
import { RenewLeasesCodec } from "../generated/command_codec.js";
import { PutRequestCodec, RangeRequestCodec, TxnRequestCodec } from "../generated/etcd_codec.js";
import { codecOf } from "./codec-of.js";
import { DEPTH_MAX, TooManyFields } from "./reader.js";

const names = readdirSync(new URL("../generated", import.meta.url)).filter((name) => name.endsWith("_pb.ts"));
const modules = await Promise.all(names.map((name) => import(`../generated/${name.slice(0, -3)}.ts`)));
const schemas = modules
  .flatMap((module) => Object.values<DescMessage>(module))
  .filter(({ kind }) => kind === "message");

/** Of every length, as the bits are spread over bytes by that. */
const unsigned = (bits: number): fc.Arbitrary<bigint> =>
  fc.tuple(fc.bigInt(0n, 2n ** BigInt(bits) - 1n), fc.nat(bits)).map(([all, cut]) => all >> BigInt(cut));
const signed = (bits: number): fc.Arbitrary<bigint> =>
  fc.tuple(unsigned(bits - 1), fc.boolean()).map(([value, negative]) => (negative ? ~value : value));

const SCALARS: Partial<Record<ScalarType, fc.Arbitrary<unknown>>> = {
  [ScalarType.BOOL]: fc.boolean(),
  [ScalarType.INT32]: signed(32).map(Number),
  [ScalarType.UINT32]: unsigned(32).map(Number),
  [ScalarType.FIXED32]: unsigned(32).map(Number),
  [ScalarType.INT64]: signed(64),
  [ScalarType.UINT64]: unsigned(64),
  [ScalarType.FIXED64]: unsigned(64),
  [ScalarType.DOUBLE]: fc.double({ noNaN: true }),
  [ScalarType.STRING]: fc.string({ unit: fc.constantFrom("a", "\0", "é", "€", "😀") }),
  [ScalarType.BYTES]: fc.nat(200).map((length) => Uint8Array.from({ length }, (_, at) => at + length)),
};

function valuesFor(field: DescField, depth: number): fc.Arbitrary<unknown> {
  const one = field.message ? initOf(field.message, depth + 1) : SCALARS[field.scalar ?? ScalarType.INT32];
  if (one === undefined) throw new Error(`no values for ${field}`);
  return field.fieldKind === "list" ? fc.array(one, { maxLength: 3 }) : one;
}

function initOf(schema: DescMessage, depth = 0): fc.Arbitrary<Record<string, unknown>> {
  const caseOf = (field: DescField) =>
    fc.record({ case: fc.constant(field.localName), value: valuesFor(field, depth) });
  const members = (depth > 3 ? [] : schema.members).map((member) => [
    member.localName,
    member.kind === "oneof" ? fc.oneof(...member.fields.map(caseOf)) : valuesFor(member, depth),
  ]);
  return fc.record(Object.fromEntries(members), { requiredKeys: [] });
}

function attempt<T>(step: () => T): T | undefined {
  try {
    return step();
  } catch {
    return undefined;
  }
}

test("every message is encoded and decoded as protobuf-es does it, also when two are joined", () => {
  expect(schemas).toHaveLength(CODECS.size);
  for (const schema of schemas) {
    const { encode, decode } = codecOf(schema);
    const property = fc.property(initOf(schema), initOf(schema), (first, second) => {
      const bytes = encode(first);
      const joined = new Uint8Array([...bytes, ...encode(create(schema, second))]);
      expect(Buffer.compare(bytes, toBinary(schema, create(schema, first)))).toBe(0);
      expect(decode(joined)).toEqual(fromBinary(schema, joined));
    });
    fc.assert(property, { seed: 1, numRuns: 8 });
  }
});

test("damaged bytes are refused, or read and written again as protobuf-es does it", () => {
  const outcomes = { refused: 0, read: 0, unknown: 0 };
  for (const schema of schemas) {
    const { encode, decode } = codecOf(schema);
    const property = fc.property(initOf(schema), fc.nat(), fc.nat(255), (init, at, byte) => {
      const bytes = encode(init).slice();
      bytes[at % bytes.length] = byte;
      const message = attempt(() => decode(bytes));
      outcomes[message === undefined ? "refused" : message.$unknown ? "unknown" : "read"]++;
      if (message === undefined) return;
      expect(Buffer.compare(encode(message), toBinary(schema, fromBinary(schema, bytes)))).toBe(0);
    });
    fc.assert(property, { seed: 2, numRuns: 8 });
  }
  expect(Math.min(...Object.values(outcomes))).toBeGreaterThan(10);
});

test.each([
  ["a field of bytes that is cut short", [0x0a, 2, 1], "ends within"],
  ["a length of 2^32", [0x0a, 0x80, 0x80, 0x80, 0x80, 0x10], "ends within"],
  ["a number that is cut short", [0x18, 0x80], "ends within"],
  ["a number of eleven bytes", [0x18, ...Array(10).fill(0x80), 0], "longer than ten"],
  ["field 0", [0, 0], "impossible number"],
  ["a known field of another type", [0x08, 1], "field 1 has the wrong wire type"],
  ["a group", [0x7b, 0x7c], "field 15 has the wrong wire type"],
])("%s is refused", (_, bytes, text) => {
  expect(() => PutRequestCodec.decode(new Uint8Array(bytes))).toThrow(text);
});

test("a nested message cannot reach past its own end", () => {
  expect(() => TxnRequestCodec.decode(new Uint8Array([0x0a, 2, 0x1a, 2, 0x0a, 0]))).toThrow("ends within");
});

test("depth and the count of fields are bounded", () => {
  const nest = (levels: number): Parameters<typeof TxnRequestCodec.encode>[0] =>
    levels === 1 ? {} : { success: [{ request: { case: "requestTxn", value: nest(levels - 1) } }] };
  const decode = (levels: number) => TxnRequestCodec.decode(TxnRequestCodec.encode(nest(levels)));
  expect(decode(DEPTH_MAX / 2).success).toHaveLength(1);
  expect(() => decode(DEPTH_MAX / 2 + 1)).toThrow("nested more than");

  const packed = RenewLeasesCodec.encode({ ids: [1n, 2n, 3n] });
  expect(RenewLeasesCodec.decode(packed, { fieldsMax: 4 }).ids).toEqual([1n, 2n, 3n]);
  expect(() => RenewLeasesCodec.decode(packed, { fieldsMax: 3 })).toThrow(TooManyFields);
});

test("a number that does not fit is refused, and spoils no later message", () => {
  expect(() => RangeRequestCodec.encode({ limit: 2n ** 63n, countOnly: true })).toThrow("does not fit");
  expect([...RangeRequestCodec.encode({ limit: 1n })]).toEqual([0x18, 1]);
});

test("what was encoded stays as it is, whatever the sizes of later messages", () => {
  const values = [1, 20_000, 20_000, 7, 300_000, 0, 32_768, 5].map((size, at) => Buffer.alloc(size, at + 1));
  const encoded = values.map((value) => PutRequestCodec.encode({ key: value, value, lease: -1n }));
  for (const [at, value] of values.entries()) {
    const request = PutRequestCodec.decode(encoded[at] ?? new Uint8Array());
    expect([value.equals(request.key), value.equals(request.value), request.lease]).toEqual([
      true,
      true,
      -1n,
    ]);
  }
});
