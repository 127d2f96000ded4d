import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { connect } from "node:net";
import { expect, test } from "vitest";
import { KV } from "../../../src/protocol/generated/etcd_pb.js";
import { cappedCluster, connectTo, http, metric, putOf, refusals } from "../../support/limits.js";

const MIB = 1024 * 1024;
const KEY = Buffer.from("k");

test("a request past a limit is refused on every API, and all are counted", async () => {
  const [member] = await cappedCluster(1);
  const grpc = connectTo(member);
  const nested = (depth) => ({
    success: depth > 1 ? [{ request: { case: "requestTxn", value: nested(depth - 1) } }] : [],
  });
  const statuses = async (...calls) => (await Promise.all(calls)).map(({ status }) => status);
  expect(
    await statuses(
      grpc.call(KV.method.put, { key: KEY, value: Buffer.alloc(1.6 * MIB) }),
      grpc.call(KV.method.put, { key: KEY, value: Buffer.alloc(8 * MIB) }),
      http(member, "POST", "/v3/kv/put", { key: "aw==", value: "A".repeat(8 * MIB) }),
      http(member, "PUT", "/v1/kv/k", "x".repeat(8 * MIB)),
      grpc.call(KV.method.txn, { success: Array.from({ length: 129 }, (_, at) => putOf(`k${at}`)) }),
      grpc.call(KV.method.txn, nested(33)),
      http(member, "PUT", "/v1/txn", Array(129).fill({ KV: { Verb: "get", Key: "k" } })),
    ),
  ).toEqual([3, 8, 429, 413, 3, 3, 413]);
  // Deep enough to exhaust the stack of a decoder that went on.
  expect((await grpc.call(KV.method.txn, nested(400))).status).toBe(3);
  expect(await refusals(member, "request_size")).toBe(4);
  expect(await refusals(member, "txn_size")).toBe(4);

  await grpc.call(KV.method.put, { key: KEY });
  await http(member, "POST", "/v3/kv/range", { key: "aw==" });
  await http(member, "POST", "/v3/lease/keepalive", { ID: "1" });
  await http(member, "GET", "/v1/kv/missing");
  for (const [api, kind] of [
    ["grpc", "write"],
    ["gateway", "read"],
    ["gateway", "renew"],
    ["consul", "read"],
  ]) {
    expect(await metric(member, `requests_total{api="${api}",kind="${kind}",result="ok"}`)).toBe(1);
    expect(await metric(member, `request_seconds_bucket{api="${api}",kind="${kind}",le="+Inf"}`)).toBe(1);
  }
  expect(await metric(member, 'requests_total{api="grpc",kind="txn",result="failed"}')).toBe(3);
  const own = (await http(member, "GET", "/metrics")).text
    .split("\n")
    .filter((line) => /tenure_re(quest|fusal)/.test(line));
  execFileSync("promtool", ["check", "metrics"], { input: `${own.join("\n")}\n` });
}, 60_000);

test.each([
  [
    "the gateway",
    'POST /v3/kv/range HTTP/1.1\r\nHost: localhost\r\nContent-Length: 14\r\n\r\n{"key":"aw=="}',
  ],
  ["Consul's API", "GET /v1/kv/k HTTP/1.1\r\nHost: localhost\r\n\r\n"],
])(
  "a client of %s that asks for much and reads nothing is cut off",
  async (_, request) => {
    const [member] = await cappedCluster(1);
    await connectTo(member).call(KV.method.put, { key: KEY, value: Buffer.alloc(MIB / 2) });
    await http(member, "PUT", "/v1/kv/k", "x".repeat(MIB / 2));
    const socket = connect(Number(new URL(member.url).port), "127.0.0.1").on("error", () => {});
    await once(socket, "connect");
    socket.write(request.repeat(500));
    await expect.poll(() => refusals(member, "slow_reader"), { timeout: 30_000 }).toBe(1);
    socket.destroy();
  },
  60_000,
);

test("a member takes large writes of twice its heap, or sheds them, and lives", async () => {
  const [member] = await cappedCluster(1, ["--initial-revision", "1"]);
  const grpc = connectTo(member);
  const outcomes = [];
  const lane = async () => {
    while (outcomes.length < 200)
      outcomes.push(await grpc.call(KV.method.put, { key: KEY, value: Buffer.alloc(MIB) }));
  };
  await Promise.all(Array.from({ length: 10 }, lane));
  const failures = outcomes.filter(({ status }) => status !== 0);
  expect(failures.filter(({ text }) => text !== "etcdserver: too many requests")).toEqual([]);
  expect(await refusals(member, "overload")).toBe(failures.length);
  expect(await metric(member, "revision")).toBe(1 + outcomes.length - failures.length);
}, 60_000);
