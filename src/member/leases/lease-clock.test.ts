import { expect, test } from "vitest";
import { SimulatedClock, VirtualTime } from "../../../sim/time.js";
import { LeaseClock, STEP_MAX_MS } from "./lease-clock.js";

function setUp() {
  const time = new VirtualTime();
  const clock = new SimulatedClock(time);
  const leases = new LeaseClock(clock, 30_000);
  // A running member reads it at every tick.
  const tick = () => {
    leases.tick();
    clock.after(50, tick);
  };
  tick();
  return { time, clock, leases };
}

test("a lease runs out a full TTL after its last start, whatever the wall clock does", async () => {
  const { time, clock, leases } = setUp();
  leases.start(1n, 5000);
  await time.advance(3000);
  leases.start(1n, 5000);
  clock.jumpWall(3_600_000);
  await time.advance(4999.5);
  expect(leases.due(10)).toEqual([]);
  await time.advance(0.5);
  expect(leases.due(10)).toEqual([1n]);
  expect(leases.remainingMs(1n)).toBe(0);
});

test("it stands still while stopped, also for a lease started meanwhile", async () => {
  const { time, leases } = setUp();
  leases.start(1n, 5000);
  for (const running of [true, false, false, true, true]) {
    leases.setRunning(running);
    if (!running) leases.start(2n, 5000);
    await time.advance(1000);
  }
  expect([leases.remainingMs(1n), leases.remainingMs(2n)]).toEqual([2000, 3000]);
});

test("the longest overdue come first, up to the count, and equal deadlines do not hide each other", async () => {
  const { time, leases } = setUp();
  const large = 2n ** 62n;
  for (const id of [large + 1n, large, 7n, -large]) leases.start(id, 2000);
  leases.start(5n, 1000);
  leases.forget(7n);
  await time.advance(2000);
  expect(leases.due(10)).toEqual([5n, -large, large, large + 1n]);
  expect(leases.due(2)).toHaveLength(2);
  expect([leases.size, leases.remainingMs(7n)]).toEqual([4, undefined]);
});

test("a long lease falls due for its remaining time to be logged", async () => {
  const { time, leases } = setUp();
  leases.start(1n, 100_000);
  await time.advance(30_000.5);
  expect(leases.due(10)).toEqual([1n]);
  expect(Math.ceil(leases.remainingMs(1n))).toBe(70_000);
  leases.limit(1n, 70_000);
  expect(leases.due(10)).toEqual([]);
});

test("a logged remaining time can shorten a lease, and never lengthen it", () => {
  const { leases } = setUp();
  leases.start(1n, 100_000);
  leases.limit(1n, 40_000);
  leases.limit(1n, 60_000);
  expect(leases.remainingMs(1n)).toBe(40_000);
});

test("a freeze costs a lease one step, however long it lasts", async () => {
  const { time, clock, leases } = setUp();
  leases.start(1n, 5000);
  clock.pause();
  await time.advance(60_000);
  expect(leases.remainingMs(1n)).toBe(5000 - STEP_MAX_MS);
});
