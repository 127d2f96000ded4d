// Responses that take many turns to build, through each real transport. sim/scenarios/ tests what happens meanwhile.
import { expect, onTestFinished, test } from "vitest";
import { dataKey, fill } from "../bench/fill.js";
import { startServer } from "../harness/servers.js";
import { connect } from "../src/client/index.js";
import { frame } from "../src/net/grpc.js";
import { KV } from "../src/protocol/generated/etcd_pb.js";
import { base64, postJson } from "./support/gateway.js";
import { dial, encode, pathOf } from "./support/grpc.js";

const COUNT = 4000;
const ALL = { key: Buffer.from("data/"), rangeEnd: Buffer.from("data0") };
const KEYS = Array.from({ length: COUNT }, (_, at) => `${dataKey(at)}`);

test("large ranges reach gRPC, the gateway and the library whole, beside some that are cancelled", async () => {
  const server = await startServer("tenure");
  onTestFinished(() => server.remove());
  await fill(server, COUNT, 100);
  const [grpc, client] = [dial(server.url), await connect(server.url)];
  onTestFinished(() => grpc.close());
  onTestFinished(() => client.close());

  const left = [0, 1, 2].map(() => grpc.raw(pathOf(KV.method.range)));
  for (const { stream } of left) stream.end(frame(encode(KV.method.range, ALL)));
  const ranges = [0, 1, 2].map(async () => (await grpc.call(KV.method.range, ALL)).response.kvs);
  await grpc.call(KV.method.range, { key: dataKey(0), serializable: true });
  for (const { stream } of left) stream.close(8);
  const lists = [0, 1, 2].map(() => client.kv.list("data/"));
  const { body } = await postJson(server, "kv/range", { key: base64("data/"), range_end: base64("data0") });

  expect(body.kvs.map(({ key }) => atob(key))).toEqual(KEYS);
  for (const kvs of await Promise.all(ranges))
    expect(kvs.map(({ key }) => `${Buffer.from(key)}`)).toEqual(KEYS);
  for (const { entries } of await Promise.all(lists)) expect(entries.map(({ key }) => key)).toEqual(KEYS);
});
