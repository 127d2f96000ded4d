import { expect, test } from "vitest";
import { GrpcError, Status } from "../../../net/grpc.js";
import { etcdError } from "../../../protocol/etcd-errors.js";
import { connected, holding, scriptedWorld } from "../../client.fixture.js";
import { textOf } from "../../kv.js";
import { ConnectionError } from "./connection.js";
import { REQUESTS_IN_FLIGHT_MAX } from "./link.js";

test("a dead endpoint costs one refused dial, when connecting and later", async () => {
  const { time, members, connect, reset } = scriptedWorld(3);
  members[0].down = true;
  const client = await connect();
  members[1].down = true;
  reset(members[1]);
  await time.settle(client.kv.put("a", "b"));
  expect(time.nowMs).toBeLessThan(10);
  expect(members[2].of("Put")).toHaveLength(1);
});

test("with no server, connecting fails at once and says how to start one", async () => {
  const { time, member, connect, expectQuiet } = scriptedWorld();
  member.down = true;
  await expect(connect()).rejects.toThrow(/a: connection refused.*npx tenure serve/);
  expect(time.nowMs).toBe(1);
  await expectQuiet();
});

test("connecting waits for a cluster to elect a leader, up to the timeout", async () => {
  const { time, member, connect, expectQuiet } = scriptedWorld();
  member.answers.Range = () => (time.nowMs < 12_000 ? etcdError("noLeader") : {});
  await expect(connect()).rejects.toMatchObject({
    name: "UnavailableError",
    message: expect.stringContaining("no leader"),
  });
  expect(time.nowMs).toBe(10_000);
  await expectQuiet();
  await connect();
  expect(time.nowMs).toBeLessThan(12_600);
});

test("endpoints of two clusters are refused", async () => {
  const { members, connect, expectQuiet } = scriptedWorld(2);
  Object.assign(members[1], { delayMs: 400, clusterId: 2n });
  await expect(connect()).rejects.toThrow("different clusters (a to 1, b to 2)");
  await expectQuiet();
});

test("an endpoint that was down at first is never used if it turns out to be of another cluster", async () => {
  const { time, members, connect, reset } = scriptedWorld(2);
  Object.assign(members[1], { down: true, clusterId: 2n });
  const client = await connect();
  [members[0].down, members[1].down] = [true, false];
  reset(members[0]);
  await expect(time.settle(client.kv.put("a", "b"))).rejects.toThrow("b: it belongs to cluster 2");
  expect(members[1].of("Put")).toEqual([]);
});

test.each([0, 300, 660])(
  "a 2 s tenure outlives two of five endpoints going silent at %i ms",
  async (atMs) => {
    const { time, members, tenure } = await holding({ ttl: 2000 }, 5);
    await time.advance(atMs);
    members[0].silent = members[1].silent = true;
    await time.advance(20_000);
    expect(tenure.held).toBe(true);
  },
);

test("a 5 s tenure outlives a silent leader and two seconds of election", async () => {
  const { time, members, tenure } = await holding({ ttl: 5000 }, 3);
  await time.advance(1650);
  members[0].silent = true;
  const electedMs = time.nowMs + 2000;
  for (const { answers } of members) {
    const { Range } = answers;
    answers.Range = (request) => (time.nowMs < electedMs ? etcdError("noLeader") : Range(request));
  }
  await time.advance(20_000);
  expect(tenure.held).toBe(true);
});

test("renewals that stall on a sound connection move to a new stream", async () => {
  const { time, member, tenure } = await holding({ ttl: 2000 });
  member.answers.LeaseKeepAlive = ({ ID }) =>
    member.of("LeaseKeepAlive").length > 1 ? { ID, TTL: 2n } : undefined;
  await time.advance(20_000);
  expect([tenure.held, member.dials]).toEqual([true, 1]);
});

test("a renewal that is answered with less than the TTL, as a proxy may, does not count", async () => {
  const { time, member, tenure } = await holding({ ttl: 5000 });
  member.answers.LeaseKeepAlive = ({ ID }) => ({ ID, TTL: 3n });
  await time.advance(5000);
  expect(tenure.held).toBe(false);
});

test("a holder keeps its tenure when it fails over on a full etcd, which refuses every transaction", async () => {
  const { time, member, tenure, reset } = await holding();
  member.answers.Txn = () => etcdError("noSpace");
  reset(member);
  await time.advance(20_000);
  expect(tenure.held).toBe(true);
});

test("a slow server is not given up on", async () => {
  const { time, member, tenure } = await holding();
  member.delayMs = 1500;
  await time.settle(tenure.kv.put("a", "b"));
  await time.advance(60_000);
  expect(tenure.held).toBe(true);
});

test("a burst is sent in order through a window, and a link that is busy with it is kept", async () => {
  const { time, members, client } = await connected(2);
  members[0].delayMs = 550;
  const keys = Array.from({ length: 3 * REQUESTS_IN_FLIGHT_MAX }, (_, index) => String(index));
  const puts = keys.map((key) => client.kv.put(key, ""));
  await time.advance(400);
  expect(members[0].of("Put")).toHaveLength(REQUESTS_IN_FLIGHT_MAX);
  await time.settle(Promise.all(puts));
  expect(members[0].of("Put").map(({ request }) => textOf(request.key))).toEqual(keys);
});

test("writes that wait behind a full window move on when its link goes silent", async () => {
  const { time, members, client } = await connected(2);
  members[0].silent = true;
  for (let index = 0; index < REQUESTS_IN_FLIGHT_MAX; index++) client.kv.put("lost", "").catch(() => {});
  await time.settle(client.kv.put("unsent", ""), 1000);
  expect(members[1].of("Put")).toHaveLength(1);
});

test("a write stays for its answer on a connection that the client has left", async () => {
  const { time, members, client } = await connected(2);
  members[0].delayMs = 3000;
  const slow = client.kv.put("a", "b");
  await time.advance(1000);
  await time.settle(client.kv.put("c", "d"), 10);
  await time.settle(slow);
  expect(members.map((member) => member.of("Put").length)).toEqual([1, 1]);
});

const tooLargeToSend = (rest) =>
  new GrpcError(Status.RESOURCE_EXHAUSTED, `grpc: trying to send message larger than max ${rest}`);

test.each([
  [etcdError("noLeader"), "retried"],
  [etcdError("tooManyRequests"), "retried"],
  [new ConnectionError("refused stream", true), "retried"],
  [etcdError("requestTooLarge"), "RequestError"],
  [etcdError("timeout"), "UnknownOutcomeError"],
  [etcdError("leaderLost"), "UnknownOutcomeError"],
  [etcdError("stopped"), "UnknownOutcomeError"],
  [etcdError("noSpace"), "UnknownOutcomeError"],
  [tooLargeToSend("(2147483700 vs. 2147483647)"), "UnknownOutcomeError"],
  [tooLargeToSend("that this member's memory allows"), "RequestError"],
  [new ConnectionError("connection lost", false), "UnknownOutcomeError"],
  [undefined, "UnknownOutcomeError"],
])("a write that meets %s: %s", async (failure, expected) => {
  const { time, member, client } = await connected();
  member.answers.Put = () => (member.of("Put").length === 1 ? failure : {});
  const outcome = await time.settle(client.kv.put("a", "b")).then(
    () => "retried",
    ({ name }) => name,
  );
  expect([outcome, member.of("Put").length]).toEqual([expected, expected === "retried" ? 2 : 1]);
});

test("a write that is turned away until the timeout is known to have had no effect", async () => {
  const { time, member, client } = await connected();
  member.answers.Put = () => etcdError("tooManyRequests");
  await expect(time.settle(client.kv.put("a", "b"))).rejects.toMatchObject({
    name: "UnavailableError",
    message: expect.stringContaining("too many requests"),
  });
  expect(member.of("Put").length).toBeLessThan(50);
});

test.each([
  ["tooManyRequests", 0],
  ["noLeader", 1],
])("a busy member that answers a write with %s is left %i times", async (name, moves) => {
  const { time, members, client } = await connected(2);
  members[0].delayMs = 400;
  members[0].answers.Put = () => (members[0].of("Put").length === 1 ? etcdError(name) : {});
  await time.settle(client.kv.put("a", "b"));
  expect(members.map((member) => member.of("Put").length)).toEqual([2 - moves, moves]);
});

test("a join whose answer was lost takes its token from the key that it had made", async () => {
  const { time, member, client } = await connected();
  const found = { response: { case: "responseRange", value: { kvs: [{ createRevision: 7n }] } } };
  const script = [etcdError("timeout"), { succeeded: false, responses: [found] }];
  const usual = member.answers.Txn;
  member.answers.Txn = () => script.shift() ?? usual();
  expect((await time.settle(client.lock("job"))).token).toBe(7n);
});
