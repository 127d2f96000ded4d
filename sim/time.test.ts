import { expect, test } from "vitest";
import { sleep } from "../src/base/clock.js";
import { SimulatedClock, VirtualTime } from "./time.js";

function world(rate = 1) {
  const time = new VirtualTime();
  return { time, clock: new SimulatedClock(time, rate) };
}

test("promise chains settle before the next timer runs", async () => {
  const { time, clock } = world();
  const order = [];
  sleep(clock, 10).then(async () => {
    for (let hop = 0; hop < 50; hop++) await undefined;
    order.push("chain");
  });
  clock.after(10, () => order.push("timer"));
  await time.advance(10);
  expect(order).toEqual(["chain", "timer"]);
});

test("a fast clock's timers fire early in true time", async () => {
  const { time, clock } = world(2);
  await time.settle(sleep(clock, 100));
  expect([time.nowMs, clock.monotonicMs()]).toEqual([50, 100]);
});

test.each([
  ["pause", 500],
  ["suspend", 600],
])("after a %s of 500 ms, a timer of 100 ms fires at %d", async (how, expectedMs) => {
  const { time, clock } = world();
  const slept = sleep(clock, 100);
  clock[how]();
  await time.advance(500);
  clock.resume();
  await time.settle(slept);
  expect(time.nowMs).toBe(expectedMs);
});

test("a killed process never runs again, and waiting for it is an error", async () => {
  const { time, clock } = world();
  const slept = sleep(clock, 100);
  clock.kill();
  await expect(time.settle(slept, 1000)).rejects.toThrow(/still waiting after 1000/);
});
