import { expect, test } from "vitest";
import { connected, lockKey } from "./consul.fixture.js";
import { Failure } from "./transport.js";

async function holding(origins) {
  const world = await connected(origins);
  return { ...world, tenure: await world.time.settle(world.client.lock("job")) };
}

test("a blocking query is given its wait, Consul's sixteenth and a margin", async () => {
  const { time, answers, cluster, sent, tenure } = await holding();
  answers.block = (waitMs) => ({ json: [cluster.key], delayMs: waitMs + waitMs / 16 + 2000 });
  await time.until(() => sent("block").length === 1);
  const reads = sent("read").length;
  await time.advance(60_000);
  expect([tenure.held, sent("block").length, sent("read").length]).toEqual([true, 5, reads]);
});

test.each([
  ["fails", () => new Failure("unanswered", "ECONNRESET")],
  ["is never answered", () => undefined],
])("a blocking query that %s is no loss, and hides none", async (_how, block) => {
  const { time, answers, cluster, sent, tenure } = await holding();
  answers.block = block;
  await time.advance(60_000);
  expect(tenure.held).toBe(true);
  expect(sent("block").length).toBeLessThanOrEqual(240);
  cluster.key = undefined;
  await time.until(() => tenure.signal.aborted, 16_000);
  expect(tenure.signal.reason.kind).toBe("deleted");
});

test("a renewal that no quorum confirms extends nothing", async () => {
  const { time, answers, sent, tenure } = await holding();
  answers.info = () => undefined;
  await time.until(() => tenure.signal.aborted);
  expect(sent("renew")).toHaveLength(1);
  expect(time.nowMs).toBe(sent("create")[0].atMs + 9500);
});

test.each([
  ["its whole TTL, though Consul would let a rival in", {}, 30_000],
  ["no more than the longest TTL", { ttl: 1e9 }, 60_000],
  ["no time, if it is another program's", { ttl: undefined }, 0],
])("a holder that did not let go is given %s", async (_what, claim, owedMs) => {
  const { time, clock, cluster, client } = await connected();
  cluster.key = lockKey(9, undefined, { id: "old", value: "", ttl: 30_000, ...claim });
  const winning = client.lock("job");
  time.after(100, () => clock.jumpWall(5000));
  await time.settle(winning, 100_000);
  expect(time.nowMs).toBeGreaterThanOrEqual(owedMs);
  expect(time.nowMs).toBeLessThan(owedMs + 100);
});

test("the count starts again if another holder came and went meanwhile", async () => {
  const { time, cluster, client } = await connected();
  cluster.key = lockKey(9);
  time.after(15_000, () => (cluster.key = lockKey(12)));
  await time.settle(client.lock("job"), 100_000);
  expect(time.nowMs).toBeGreaterThanOrEqual(45_000);
});

test("an acquire that lands after its answers were lost is found by a read", async () => {
  const { time, answers, client } = await connected();
  const { acquire } = answers;
  answers.acquire = () => acquire() && { status: 409, json: { Errors: [{ OpIndex: 0, What: "exists" }] } };
  expect((await time.settle(client.lock("job"))).token).toBe(20n);
});

test("a holder outlasts four silent endpoints, and its watch moves with it", async () => {
  const { time, cluster, sent, tenure } = await holding([..."abcde"]);
  cluster.silent = new Set("abcd");
  await time.advance(7000);
  expect(sent("block").at(-1).origin).toBe("e");
  await time.advance(30_000);
  expect(tenure.held).toBe(true);
});

test.each([
  ["unsent", 2, undefined],
  ["declined", 2, undefined],
  ["unanswered", 1, "UnknownOutcomeError"],
])("a write that is %s is sent %i times", async (kind, times, name) => {
  const { time, answers, client, sent } = await connected(["a", "b"]);
  const { write } = answers;
  answers.write = () => (sent("write").length === 1 ? new Failure(kind, "trouble") : write());
  const outcome = await time.settle(client.kv.put("k", "")).catch((error) => error);
  expect([sent("write").length, outcome.name]).toEqual([times, name]);
});

test("a write that waits for its turn is not sent once the clock has ended its tenure", async () => {
  const { time, clock, answers, client, sent, tenure } = await holding();
  await time.advance(100);
  answers.write = () => ({ json: { Results: [{ KV: lockKey(30) }] }, delayMs: 50 });
  const others = Array.from({ length: 32 }, () => client.kv.put("k", ""));
  const fenced = tenure.kv.put("k", "").catch((error) => error);
  await time.advance(10);
  clock.jumpWall(9500);
  expect(await time.settle(fenced)).toMatchObject({ name: "TenureEndedError", kind: "expired" });
  await time.settle(Promise.all(others));
  expect(sent("write").filter(({ atMs }) => atMs < 150)).toHaveLength(32);
});

test("close leaves no timer, even when every endpoint is silent", async () => {
  const { time, cluster, client } = await holding();
  cluster.silent.add("a");
  await time.settle(client.close(), 2100);
  await time.advance(0);
  expect(time.pending).toBe(0);
});
