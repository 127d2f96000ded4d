import { expect, test } from "vitest";
import { SimulatedClock, VirtualTime } from "../../../sim/time.js";
import { Alarm, CHECK_INTERVAL_MS, deadlineOf, marginsFor } from "./deadline.js";

function setUp(marginMs = 200) {
  const time = new VirtualTime();
  const clock = new SimulatedClock(time);
  const rings = [];
  const alarm = new Alarm(clock, marginMs, () => rings.push(time.nowMs));
  return { time, clock, rings, alarm, within: (remainingMs) => deadlineOf(clock, { remainingMs }) };
}

test("an alarm rings once, its margin before the deadline, and leaves no timer", async () => {
  const { time, alarm, rings, within } = setUp();
  await time.advance(5000);
  expect(alarm.due).toBe(false);
  alarm.set(within(2050));
  await time.until(() => rings.length > 0);
  alarm.set(within(2000));
  expect([alarm.due, time.pending, rings]).toEqual([true, 0, [6850]]);
});

test("a deadline that was held up on its way is no later for it", async () => {
  const { time, alarm, rings, within } = setUp();
  const deadline = within(2000);
  await time.advance(1500);
  alarm.set(deadline);
  await time.advance(5000);
  expect(rings).toEqual([1800]);
});

test("a freeze while a deadline is worked out does not extend it", () => {
  let nowMs = 0;
  const clock = { monotonicMs: () => nowMs, wallMs: () => nowMs };
  const tenure = {
    get remainingMs() {
      nowMs += 60_000;
      return 2000;
    },
  };
  expect(deadlineOf(clock, tenure)).toEqual({ monotonicMs: 2000, wallMs: 2000 });
});

test("a suspension is noticed on waking, though the monotonic clock stood still", async () => {
  const { time, clock, alarm, rings, within } = setUp();
  alarm.set(within(60_000));
  clock.suspend();
  await time.advance(100_000);
  clock.resume();
  await time.advance(CHECK_INTERVAL_MS);
  expect(rings).toHaveLength(1);
});

test("setting the wall clock back does not extend a deadline", async () => {
  const { time, clock, alarm, rings, within } = setUp();
  alarm.set(within(2000));
  clock.jumpWall(-3_600_000);
  await time.advance(5000);
  expect(rings).toEqual([1800]);
});

test("a cancelled alarm stays silent", async () => {
  const { time, alarm, rings, within } = setUp();
  alarm.set(within(2000));
  alarm.cancel();
  await time.advance(5000);
  expect([time.pending, rings]).toEqual([0, []]);
});

test.each([
  { later: true, rung: 0 },
  { later: false, rung: 1 },
])("after a stall, a later deadline that waits to be read counts: %o", async ({ later, rung }) => {
  const { time, clock, alarm, rings, within } = setUp();
  alarm.set(within(2000));
  clock.pause();
  await time.advance(3000);
  const deadline = within(2000);
  if (later) clock.deliver(() => alarm.set(deadline));
  clock.resume();
  await time.advance(1);
  expect(rings).toHaveLength(rung);
});

test("with a 2 s TTL, renewals that are each answered 700 ms late cost nothing", async () => {
  const { time, alarm, rings, within } = setUp(marginsFor(2000, 5000).terminateMs);
  alarm.set(within(1950));
  for (let renewal = 0; renewal < 100; renewal++) {
    await time.advance(2000 / 3);
    const deadline = within(1950);
    time.after(700, () => alarm.set(deadline));
  }
  expect(rings).toEqual([]);
});

test.each([
  [2000, 5000, 500, 200],
  [10_000, 5000, 2500, 1000],
  [10_000, 0, 1000, 1000],
  [3_600_000, 5000, 10_000, 5000],
])("a TTL of %d ms and a grace of %d ms give margins of %d and %d ms", (ttl, grace, terminateMs, killMs) => {
  expect(marginsFor(ttl, grace)).toEqual({ terminateMs, killMs });
});
