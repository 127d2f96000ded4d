// Each member here has a small heap, and would die of any share that was too large.
import { expect, test } from "vitest";
import { h2load } from "../../../bench/h2load.js";
import { GRANT } from "../../../src/client/engines/etcd/methods.js";
import { KV, Lease, Watch } from "../../../src/protocol/generated/etcd_pb.js";
import {
  ALL,
  cappedCluster,
  connectTo,
  fillUp,
  http,
  metric,
  putOf,
  refusals,
  untilRefused,
} from "../../support/limits.js";

const TOO_LARGE = { status: 8, text: expect.stringContaining("larger than max") };
const countIn = async (member) =>
  (await connectTo(member).call(KV.method.range, { ...ALL, countOnly: true })).response?.count;

test("a store full of tiny leased keys refuses what it cannot hold, restarts and can be emptied", async () => {
  const [member] = await cappedCluster(1, ["--quota-backend-bytes", "8589934592"]);
  expect(member.output).toMatch(/8589934592 does not fit in memory.*max-old-space-size/);
  const { ID } = (await connectTo(member).call(Lease.method.leaseGrant, { TTL: 600n })).response;
  await fillUp(member, 0, ID);
  const count = await countIn(member);
  await member.kill();
  await member.start();

  const grpc = connectTo(member);
  const rangeOf = (more) => ({ request: { case: "requestRange", value: { ...ALL, ...more } } });
  expect(await grpc.call(KV.method.range, ALL)).toMatchObject(TOO_LARGE);
  expect(await grpc.call(KV.method.txn, { success: [putOf("k"), rangeOf()] })).toMatchObject(TOO_LARGE);
  expect(await http(member, "POST", "/v3/kv/range", { key: "AA==", range_end: "AA==" })).toMatchObject({
    status: 429,
  });
  expect(await refusals(member, "response_size")).toBe(3);
  // The largest pages that are allowed.
  expect((await grpc.call(KV.method.range, { ...ALL, limit: 50_000n })).response.kvs).toHaveLength(50_000);
  expect(
    (await http(member, "POST", "/v3/kv/range", { key: "AA==", range_end: "AA==", limit: 24_000 })).status,
  ).toBe(200);
  const counts = (length) => ({ success: Array.from({ length }, () => rangeOf({ countOnly: true })) });
  expect((await grpc.call(KV.method.txn, counts(3))).status).toBe(0);
  expect(await grpc.call(KV.method.txn, counts(128))).toMatchObject({
    status: 8,
    text: expect.stringContaining("split it"),
  });

  expect((await http(member, "PUT", "/v1/kv/k", "v")).status).toBe(507);
  expect((await http(member, "POST", "/v3/kv/put", { key: "aw==" })).status).toBe(429);
  expect((await http(member, "POST", "/v3/lease/keepalive", { ID: String(ID) })).text).toContain(
    '"TTL":"600"',
  );
  expect(await countIn(member)).toBe(count);

  const watch = grpc.open(Watch.method.watch);
  watch.send({ requestUnion: { case: "createRequest", value: { ...ALL, prevKv: true } } });
  await watch.next();
  expect((await grpc.call(KV.method.deleteRange, { ...ALL, prevKv: true })).text).toContain(
    "the keys were deleted",
  );
  expect(await watch.next()).toMatchObject({
    canceled: true,
    cancelReason: expect.stringContaining("ResourceExhausted"),
  });
  await fillUp(member, 0);
  await member.kill();
  await member.start();
  expect(await countIn(member)).toBeGreaterThan(100_000n);
}, 180_000);

test("a full member catches up from a snapshot of other data, after history and snapshots of its own", async () => {
  const members = await cappedCluster(3);
  const leads = await Promise.all(members.map((member) => metric(member, "is_leader")));
  const [leader, behind] = [members[leads.indexOf(1)], members[leads.indexOf(0)]];
  await fillUp(leader, 0);
  await countIn(behind);
  await behind.kill();
  for (let round = 0; round < 2; round++) {
    expect((await connectTo(leader).call(KV.method.deleteRange, ALL)).status).toBe(0);
    await fillUp(leader, 100_000);
  }
  expect((await connectTo(leader).call(KV.method.range, ALL)).status).toBe(0);
  expect((await http(leader, "POST", "/v3/kv/range", { key: "AA==", range_end: "AA==" })).status).toBe(429);
  await behind.start();
  expect(behind.output).toContain("caught up from a snapshot");
  expect(await countIn(behind)).toBe(await countIn(leader));
}, 180_000);

test("leases, watches and Consul's keys fill a member together, each up to its limit", async () => {
  const [member] = await cappedCluster(1);
  const grpc = connectTo(member);
  const watch = grpc.open(Watch.method.watch);
  const create = (key) =>
    watch.send({ requestUnion: { case: "createRequest", value: { key: Buffer.from(key) } } });
  let answers = [];
  for (let next = 0; !answers.at(-1)?.canceled; ) {
    for (answers = []; answers.length < 1000; answers.push(undefined)) create(`w${next++}`);
    for (const at of answers.keys()) answers[at] = await watch.next();
  }
  expect(answers.at(-1).cancelReason).toMatch(/ResourceExhausted.*limit of watches/);
  watch.send({ requestUnion: { case: "cancelRequest", value: { watchId: 0n } } });
  create("one more");
  expect([await watch.next(), await watch.next()]).toMatchObject([{ canceled: true }, { canceled: false }]);

  await h2load(member, GRANT, { TTL: 600n }, { connections: 1, streams: 256 }, { count: 37_000 });
  expect(await metric(member, "leases")).toBe(36_864);
  expect(await grpc.call(Lease.method.leaseGrant, { TTL: 600n })).toMatchObject({
    status: 8,
    text: expect.stringContaining("limit of leases"),
  });
  expect((await http(member, "PUT", "/v1/session/create")).status).toBe(429);
  let next = 0;
  const steps = () => Array.from({ length: 64 }, () => ({ KV: { Verb: "set", Key: `k${next++}` } }));
  expect((await untilRefused(() => http(member, "PUT", "/v1/txn", steps()))).status).toBe(507);
  expect((await http(member, "GET", "/v1/kv/?recurse")).status).toBe(422);
  expect((await grpc.call(Lease.method.leaseLeases, {})).response.leases).toHaveLength(
    await metric(member, "leases"),
  );
  await member.kill();
  await member.start();
  expect((await http(member, "DELETE", "/v1/kv/?recurse")).status).toBe(200);
  expect((await http(member, "PUT", "/v1/kv/k", "v")).status).toBe(200);
}, 180_000);
