import { expect, test } from "vitest";
import { collect } from "../../../../test/engine-suite/scene.js";
import { onWrite, World } from "./world.fixture.js";

const CUT_OFF = () => ({ thereMs: Infinity });

async function holding(options = {}) {
  const world = new World();
  const [a, b] = [await world.join(), await world.join()];
  return { world, time: world.time, a, b, tenure: await world.time.settle(a.client.lock("job", options)) };
}

test.each([-3_600_000, 3_600_000])(
  "a waiter counts the holder's TTL, though its wall clock jumps by %i",
  async (jumpMs) => {
    const { time, a, b } = await holding({ ttl: 20_000 });
    a.clock.kill();
    await time.advance(60_000);
    const startMs = time.nowMs;
    const waiting = b.client.lock("job", { ttl: 3000 });
    await time.advance(1000);
    b.clock.jumpWall(jumpMs);
    await time.settle(waiting);
    expect(time.nowMs - startMs).toBeGreaterThan(20_000);
    expect(time.nowMs - startMs).toBeLessThan(20_050);
  },
);

test("the count starts when an answer arrives, not when it was asked for", async () => {
  const { time, a, b, tenure } = await holding();
  // The last renewal is sent while the waiter's read is on its way.
  await time.advance(2500);
  b.fate = () => ({ thereMs: 900 });
  const waiting = b.client.lock("job");
  await time.advance(870);
  a.fate = CUT_OFF;
  b.fate = () => {};
  await time.settle(waiting);
  expect(tenure.held).toBe(false);
});

test("renewals fall in different seconds, also after the wall clock is set back", async () => {
  const { world, time, a } = await holding({ ttl: 1000 });
  await time.advance(3000);
  a.clock.jumpWall(-2000);
  await time.advance(5000);
  const seconds = world.history.map(({ spec }) => spec.renewTime.slice(0, 19));
  expect(seconds.length).toBeGreaterThan(8);
  expect(seconds).toEqual([...new Set(seconds)].sort());
  expect(world.lease.spec.leaseDurationSeconds).toBe(3);
});

test.each(
  [1, 2, 3].flatMap((nth) =>
    [{ lose: "answer" }, { lose: "request" }, { backMs: Infinity }, { thereMs: 2500 }].map((fate) => [
      nth,
      fate,
    ]),
  ),
)("write %i meets %o, and there is one tenure with the first write's token", async (nth, fate) => {
  const world = new World();
  const [a, b] = [await world.join(), await world.join()];
  const observed = collect(b.client.election("job").observe());
  a.fate = onWrite(nth, fate);
  const tenure = await world.time.settle(a.client.lock("job", { id: "a" }), 1500);
  await world.time.advance(30_000);
  expect([tenure.held, tenure.token]).toEqual([true, BigInt(world.history[0].metadata.resourceVersion)]);
  expect(observed).toEqual([{ id: "a", value: "", token: tenure.token }]);
});

test("a wait that is given up while its write is on the way undoes that write", async () => {
  const world = new World();
  const a = await world.join();
  const stop = new AbortController();
  a.fate = onWrite(1, { thereMs: 500 });
  world.time.after(100, () => stop.abort("enough"));
  await expect(world.time.settle(a.client.lock("job", { signal: stop.signal }))).rejects.toBe("enough");
  expect(world.history.map(({ spec }) => spec.holderIdentity !== "")).toEqual([true, false]);
});

test("contenders with one id exclude each other, and a late release spares the successor", async () => {
  const { time, a, b, tenure } = await holding({ id: "same" });
  expect(await time.settle(b.client.tryLock("job", { id: "same" }))).toBeUndefined();
  a.clock.pause();
  const next = await time.settle(b.client.lock("job", { id: "same" }));
  a.clock.resume();
  await time.advance(30_000);
  expect([tenure.signal.reason.kind, next.held]).toEqual(["expired", true]);
});

test.each([
  ["deleted", (world) => world.set(undefined)],
  [
    "cut short",
    (world) => world.set({ ...world.lease, spec: { ...world.lease.spec, leaseDurationSeconds: 1 } }),
  ],
])("when the Lease is %s, a waiter outwaits a holder that has not heard", async (_how, change) => {
  const { world, time, a, b, tenure } = await holding();
  const waiting = b.client.lock("job");
  await time.advance(100);
  [a.fate, a.deaf] = [CUT_OFF, true];
  change(world);
  await time.settle(waiting, 10_100);
  expect(tenure.held).toBe(false);
});

test("a holder whose Lease is deleted lets a waiter in once its work has stopped", async () => {
  const { world, time, b, tenure } = await holding();
  tenure.defer(() => new Promise((resolve) => time.after(2000, resolve)));
  const waiting = b.client.lock("job");
  await time.advance(100);
  world.set(undefined);
  await time.until(() => !tenure.held, 10);
  await time.settle(waiting);
  expect(time.nowMs).toBeGreaterThan(2100);
  expect(time.nowMs).toBeLessThan(2200);
});

test("a refusal that passes costs no tenure, and one that lasts is named", async () => {
  const { time, a, tenure } = await holding();
  a.fate = () => ({ status: time.nowMs < 7000 || time.nowMs > 20_000 ? 403 : undefined });
  await time.advance(20_000);
  expect(tenure.held).toBe(true);
  await time.advance(10_000);
  expect(tenure.signal.reason.message).toContain('grant the verb "update"');
});

test("a watch that carries nothing is found out and replaced", async () => {
  const { time, b, tenure } = await holding({ ttl: 60_000 });
  const observed = collect(b.client.election("job").observe({ vacancies: true }));
  await time.advance(100);
  b.deaf = true;
  void tenure.release();
  await time.until(() => observed.length === 2, 5100);
  await time.advance(500);
  expect(b.sent.filter(({ onActivity }) => onActivity)).toHaveLength(2);
});

test("an observer is told once of an outage, and never of a lapsed tenure's return", async () => {
  const { world, time, a, b, tenure } = await holding();
  const stale = [];
  const observed = collect(
    b.client.election("job").observe({ vacancies: true, onStale: (error) => stale.push(error.name) }),
  );
  a.clock.kill();
  await time.advance(11_000);
  world.set(world.lease);
  b.fate = () => ({ status: 503 });
  await time.advance(60_000);
  b.fate = () => {};
  await time.advance(5000);
  expect([observed.map((holder) => holder?.token), stale]).toEqual([
    [tenure.token, undefined],
    ["UnavailableError"],
  ]);
});

test("a Lease whose holder the API server picks is refused", async () => {
  const world = new World();
  world.set({ spec: { strategy: "OldestEmulationVersion" } });
  const { client } = await world.join();
  await expect(world.time.settle(client.lock("job"))).rejects.toThrow("coordinated leader election");
});

test.each([
  ["drops the annotation", ({ metadata }) => delete metadata.annotations],
  ["cuts the duration", ({ spec }) => (spec.leaseDurationSeconds = 1)],
])("a policy that %s is named, and the Lease is left vacant", async (_how, mutate) => {
  const world = new World();
  const a = await world.join();
  a.fate = ({ body }) => void (body && mutate(body));
  await expect(world.time.settle(a.client.lock("job"), 60_000)).rejects.toThrow("admission");
  expect(world.lease.spec.holderIdentity).toBe("");
});

test("close leaves no timer, even with the network gone", async () => {
  const { time, a } = await holding();
  a.client.lock("job").catch(() => {});
  await time.advance(100);
  a.fate = CUT_OFF;
  await time.settle(a.client.close(), 2001);
  expect(time.pending).toBe(0);
});

/** Three namesakes on a bad network. Resolves to their tenures, and what was wrong at each win. */
async function storm(seed, rates) {
  const world = new World(seed);
  const { time, random } = world;
  const [tenures, faults] = [[], []];
  for (const rate of rates) {
    const link = await world.join(rate);
    let cutUntilMs = 0;
    link.fate = () => {
      if (random() < 0.02) cutUntilMs = time.nowMs + random() * 15_000;
      const delay = () => (random() < 0.1 ? random() * 8000 : random() * 20);
      const lose = time.nowMs < cutUntilMs ? "request" : random() < 0.1 ? "answer" : undefined;
      return { thereMs: delay(), backMs: delay(), lose };
    };
    const leader = (tenure) => {
      if (tenures.some(({ held }) => held)) faults.push(`seed ${seed}: two holders`);
      if (tenures.some(({ token }) => token >= tenure.token)) faults.push(`seed ${seed}: a token fell`);
      tenures.push(tenure);
      time.after(random() * 30_000, () => void tenure.release());
    };
    void link.client.election("job", { id: "same", ttl: 6000 }).run({ leader, onError() {} });
  }
  await time.advance(300_000);
  return { tenures, faults };
}

test.each([1, 2, 3, 4, 5, 6])("seed %i: tenures never overlap, and their tokens rise", async (seed) => {
  const { tenures, faults } = await storm(seed, [0.98, 1, 1.02]);
  expect(faults).toEqual([]);
  expect(tenures.length).toBeGreaterThan(10);
});

test("that check fails if clocks differ in rate by more than is allowed", async () => {
  expect((await storm(1, [0.5, 1, 2])).faults).toContain("seed 1: two holders");
});
