// node build/bench/codecs.js: the CPU time that the generated codecs take for the messages of a busy server,
// beside protobuf-es's own `toBinary` and `fromBinary`. It shows why the build generates them.
import { randomBytes } from "node:crypto";
import { create, type DescMessage, fromBinary, type MessageInitShape, toBinary } from "@bufbuild/protobuf";
import {
  PutRequestSchema,
  PutResponseSchema,
  RangeResponseSchema,
  WatchResponseSchema,
} from "../src/protocol/generated/etcd_pb.js";
import { codecOf } from "../src/protocol/protobuf/codec-of.js";
import { describeMachine } from "./machine.js";
import { check, VALUE_BYTES } from "./measure.js";
import { percentile } from "./pace.js";

const ROUNDS = 5;

const revision = 1_800_000_000_000_000n;
const header = { clusterId: 2n ** 62n + 1n, memberId: 2n ** 61n + 1n, revision, raftTerm: 7n };
const pair = { key: Buffer.from("registry/pods/default/web-0"), value: randomBytes(VALUE_BYTES) };
const kv = { ...pair, createRevision: revision, modRevision: revision, version: 1n };

/** The median, in microseconds for each call. The first round only warms up. */
function cpuUs(count: number, call: () => unknown): number {
  const rounds = Float64Array.from({ length: 1 + ROUNDS }, () => {
    const before = process.cpuUsage();
    for (let done = 0; done < count; done++) call();
    const { user, system } = process.cpuUsage(before);
    return (user + system) / count;
  });
  return percentile(rounds.slice(1).sort(), 50);
}

function row<Schema extends DescMessage>(
  name: string,
  count: number,
  schema: Schema,
  fields: MessageInitShape<Schema>,
): void {
  // Made once, which spares protobuf-es a step that the codecs never need.
  const message = create(schema, fields);
  const [codec, bytes] = [codecOf(schema), toBinary(schema, message)];
  check(Buffer.from(bytes).equals(codec.encode(fields)), `the two encode ${name} differently`);
  const calls = [
    () => codec.encode(fields),
    () => toBinary(schema, message),
    () => codec.decode(bytes),
    () => fromBinary(schema, bytes),
  ];
  console.log(`| ${name} | ${calls.map((call) => cpuUs(count, call).toFixed(2)).join(" | ")} |`);
}

const machine = describeMachine();
console.log("| Message | Encode (µs) | With protobuf-es | Decode (µs) | With protobuf-es |");
console.log("| --- | --- | --- | --- | --- |");
row("a put", 50_000, PutRequestSchema, pair);
row("its response", 50_000, PutResponseSchema, { header });
row("a watch's event", 20_000, WatchResponseSchema, { header, watchId: 1n, events: [{ kv }] });
row("a range of 100 keys", 500, RangeResponseSchema, { header, kvs: Array(100).fill(kv), count: 100n });
console.log(["", ...machine].join("\n"));
