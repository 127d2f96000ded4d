import { expect, test } from "vitest";
import { sleep } from "../../base/clock.js";
import { connected } from "../client.fixture.js";

async function running(leader, options = {}) {
  const world = await connected();
  const election = world.client.election("job", options);
  const tenures = [];
  const startsMs = [];
  const errors = [];
  void election.run({
    leader(tenure) {
      tenures.push(tenure);
      startsMs.push(world.time.nowMs);
      return leader(tenure, world);
    },
    onError: (error) => errors.push(error),
  });
  await world.time.until(() => tenures.length === 1);
  return { ...world, election, tenures, startsMs, errors };
}

test("a callback that returns keeps the tenure", async () => {
  const { time, tenures } = await running(() => {});
  await time.advance(60_000);
  expect(tenures.map(({ held }) => held)).toEqual([true]);
});

test("a callback that throws resigns, is reported, and runs again after growing pauses", async () => {
  const failure = new Error("no good");
  const { time, tenures, startsMs, errors } = await running(() => Promise.reject(failure));
  await time.until(() => errors.length === 8, 200_000);
  for (const [index, limitMs] of [1000, 2000, 4000, 8000, 16_000, 30_000, 30_000].entries()) {
    const pauseMs = startsMs[index + 1] - startsMs[index];
    expect(pauseMs).toBeGreaterThanOrEqual(limitMs / 2);
    expect(pauseMs).toBeLessThan(limitMs + 20);
  }
  expect(new Set(errors)).toEqual(new Set([failure]));
  expect(tenures[0].signal.reason).toMatchObject({
    kind: "released",
    message: expect.stringContaining("threw"),
  });
});

test.each([
  ["the signal's reason", (tenure) => tenure.signal.reason, 0],
  ["an AbortError", () => new DOMException("stop", "AbortError"), 0],
  ["anything else", () => new Error("cleanup failed"), 1],
])("after the end, throwing %s", async (_what, errorOf, reports) => {
  const { time, election, errors } = await running(
    (tenure) =>
      new Promise((_, reject) => tenure.signal.addEventListener("abort", () => reject(errorOf(tenure)))),
  );
  await time.settle(election.resign());
  expect(errors).toHaveLength(reports);
});

test("after a loss it does not campaign again until the callback has settled", async () => {
  const { time, member, startsMs, tenures } = await running((_, { clock }) => sleep(clock, 9000));
  member.answers.LeaseKeepAlive = ({ ID }) => ({ ID, TTL: 0n });
  await time.until(() => tenures.length === 2);
  expect(member.of("LeaseGrant")[1].atMs).toBeGreaterThanOrEqual(startsMs[0] + 9000);
});

test("a callback that never settles is reported, and holds the run up only for the bound", async () => {
  const { time, election, tenures, errors } = await running(() => new Promise(() => {}), {
    cleanupTimeout: 500,
  });
  await time.settle(election.resign(), 500);
  await time.until(() => tenures.length === 2);
  expect(errors).toMatchObject([{ name: "CleanupTimeoutError" }]);
});

test("a callback may await the release of its own tenure, which lets go once it returns", async () => {
  const { time, member, tenures, errors, startsMs } = await running(async (tenure, { clock }) => {
    await tenure.release();
    await sleep(clock, 700);
  });
  await time.until(() => tenures.length === 2);
  expect(member.of("LeaseRevoke")[0].atMs).toBe(startsMs[0] + 700);
  expect(errors).toEqual([]);
});

test("a run outlives ten minutes of outage, and reports it about once a minute", async () => {
  const { time, member, reset, tenures, errors } = await running(() => {});
  member.down = true;
  reset(member);
  await time.advance(600_000);
  expect(errors.length).toBeGreaterThan(6);
  expect(errors.length).toBeLessThanOrEqual(10);
  expect(errors[0]).toMatchObject({
    name: "UnavailableError",
    message: expect.stringContaining("a: connection refused"),
  });

  member.down = false;
  await time.until(() => tenures.length === 2, 3000);
  expect(member.of("LeaseRevoke").map(({ request }) => request.ID)).toEqual([1n]);
});

test("failures go to a warning when there is no onError, or when it throws too", async () => {
  const { time, client, warnings } = await connected();
  void client.election("a").run({ leader: () => Promise.reject("first") });
  void client
    .election("b")
    .run({ leader: () => Promise.reject("hidden"), onError: () => Promise.reject("second") });
  await time.advance(100);
  expect(warnings).toEqual(["first", "second"]);
});

test("elections that begin together join a few at a time, and those that fail make room", async () => {
  const { time, member, client } = await connected();
  const { LeaseGrant } = member.answers;
  member.answers.LeaseGrant = () => {};
  let wins = 0;
  for (let at = 0; at < 200; at++) void client.election(`shard-${at}`).run({ leader: () => wins++ });
  await time.advance(100);
  expect(member.of("LeaseGrant")).toHaveLength(128);
  member.answers.LeaseGrant = LeaseGrant;
  await time.advance(11_000);
  expect(wins).toBe(200);
});
