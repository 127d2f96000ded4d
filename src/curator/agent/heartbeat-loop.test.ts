import { generateKeyPairSync } from "node:crypto";
import { expect, test } from "vitest";
import { Dice } from "../../../sim/random.js";
import { SimulatedClock, VirtualTime } from "../../../sim/time.js";
import { sleep } from "../../base/clock.js";
import { silentLogger } from "../../base/logger.js";
import { CuratorError } from "../errors.js";
import { Log } from "../log.js";
import { DEPOSED_GRACE_MS } from "../service/forwarder.js";
import { HeartbeatLoop } from "./heartbeat-loop.js";

const identity = generateKeyPairSync("x25519").privateKey;

/** An agent whose three copies answer as `answer` says. */
function startLoop(time, seed, answer, prepare) {
  const clock = new SimulatedClock(time);
  const calls = [];
  let copy = seed % 3;
  const remote = {
    async call({ path, limitMs }) {
      const call = { action: path.split("/").at(-1), copy, atMs: time.nowMs };
      calls.push(call);
      const state = await answer(call, limitMs, clock);
      if (state !== state.toUpperCase()) throw new CuratorError(state, "scripted");
      call.heard = true;
      return { state };
    },
    nextCopy: () => (copy = (copy + 1) % 3),
    disconnect() {},
  };
  const log = new Log(clock, silentLogger);
  const loop = new HeartbeatLoop({
    name: "n1",
    identity,
    status: {},
    prepare,
    clock,
    random: new Dice(seed).random,
    log,
    remote,
  });
  return { loop, calls, ended: loop.run().catch((error) => error) };
}

test("it beats every 5 s, also while it prepares, and then commits", async () => {
  const time = new VirtualTime();
  const prepare = () => sleep(new SimulatedClock(time), 12_000);
  const { loop, calls } = startLoop(
    time,
    1,
    ({ action }) => (action === "commit" ? "UP" : "STANDBY"),
    prepare,
  );
  await time.until(() => loop.state === "UP");
  expect(calls.map(({ action, atMs }) => `${action} ${atMs}`)).toEqual([
    "register 0",
    "heartbeat 5000",
    "heartbeat 10000",
    "heartbeat 12000",
    "commit 12000",
  ]);
  loop.stop();
  expect(time.pending).toBe(0);
});

test("after a leader freezes, agents retry out of step and all reach the next within 6 s", async () => {
  const time = new VirtualTime();
  const [frozenMs, takeoverMs] = [7000, 17_000];
  const answer = async ({ copy, atMs }, limitMs, clock) => {
    if (atMs < frozenMs || (atMs >= takeoverMs && copy !== 0)) return "UP";
    await sleep(clock, limitMs);
    return "unknown-outcome";
  };
  const agents = [];
  for (let seed = 1; seed <= 100; seed++) {
    agents.push(startLoop(time, seed, answer));
    await time.advance(50);
  }
  await time.advance(takeoverMs + 6000 - time.nowMs);
  expect(agents.filter(({ calls }) => !calls.some(({ atMs, heard }) => heard && atMs >= takeoverMs))).toEqual(
    [],
  );

  const down = [1, 2, 3, 4].map((seed) => startLoop(time, seed, () => "unavailable"));
  await time.advance(30_000);
  expect(new Set(down.map(({ calls }) => calls.at(-1).atMs)).size).toBe(4);
  for (const { calls } of down) expect(calls.length).toSatisfy((count) => count > 30 && count < 65);
});

test("however long a leader was frozen, agents reach the next before it would time them out", async () => {
  const time = new VirtualTime();
  const takeoverMs = 60_000;
  const answer = async ({ copy, atMs }, limitMs, clock) => {
    if (atMs >= takeoverMs && copy !== 0) return "UP";
    await sleep(clock, copy === 0 ? limitMs : Math.min(limitMs, takeoverMs + DEPOSED_GRACE_MS - atMs));
    return "unknown-outcome";
  };
  const loops = [];
  for (let seed = 1; seed <= 30; seed++) {
    loops.push(startLoop(time, seed, answer).loop);
    await time.advance(700);
  }
  await time.advance(takeoverMs + 9000 - time.nowMs);
  expect(new Set(loops.map(({ state }) => state))).toEqual(new Set(["UP"]));
});

test("a deleted node does not register again by itself", async () => {
  const time = new VirtualTime();
  const { calls, ended } = startLoop(time, 1, ({ action }) => (action === "register" ? "UP" : "not-found"));
  expect((await time.settle(ended)).kind).toBe("not-found");
  expect(calls).toHaveLength(2);
});

test("it leaves a copy that knows no leader before it would time out", async () => {
  const time = new VirtualTime();
  const { calls } = startLoop(time, 3, async ({ copy, atMs }, _limitMs, clock) => {
    if (atMs === 0 || copy !== 0) return "UP";
    await sleep(clock, 2000);
    return "no-leader";
  });
  await time.advance(9999);
  expect(calls.map(({ copy, heard }) => `${copy}${heard ? " heard" : ""}`)).toEqual([
    "0 heard",
    "0",
    "0",
    "1 heard",
  ]);
});

test("it waits longer for a curator that is too busy to answer in time", async () => {
  const time = new VirtualTime();
  const { loop } = startLoop(time, 1, async (_call, limitMs, clock) => {
    await sleep(clock, Math.min(limitMs, 4500));
    return limitMs < 4500 ? "unknown-outcome" : "UP";
  });
  await time.advance(40_000);
  expect(loop.state).toBe("UP");
});
