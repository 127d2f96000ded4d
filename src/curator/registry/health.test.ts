import { expect, test } from "vitest";
import { SimulatedClock, VirtualTime } from "../../../sim/time.js";
import { HealthTracker, SWEEP_MS, UNHEARD_HEALTHY_MAX_MS } from "./health.js";

function newLeader() {
  const time = new VirtualTime();
  const world = {
    time,
    clock: new SimulatedClock(time),
    isActive: true,
    told: [],
    busySinceMs: Infinity,
    busyMs: 0,
  };
  const tracker = new HealthTracker(
    world.clock,
    () => world.isActive,
    (_name, health) => world.told.push(health),
    () => Math.min(time.nowMs, world.busySinceMs) - world.busyMs,
  );
  tracker.add("n1", "UNKNOWN");
  return Object.assign(world, { tracker });
}

test("a node is UNKNOWN until a new leader has listened for 10 s", async () => {
  const { time, tracker, told } = newLeader();
  await time.advance(9999);
  expect(tracker.of("n1")).toBe("UNKNOWN");
  await time.advance(1);
  expect(told).toEqual(["HEARTBEAT_TIMEOUT"]);
});

test("a node times out 10 s after its last heartbeat, whatever the wall clock does, and can come back", async () => {
  const { time, clock, tracker, told } = newLeader();
  await time.advance(4321);
  tracker.heard("n1");
  clock.jumpWall(3_600_000);
  await time.advance(9999);
  expect(told).toEqual(["HEALTHY"]);
  await time.advance(SWEEP_MS);
  tracker.heard("n1");
  expect(told).toEqual(["HEALTHY", "HEARTBEAT_TIMEOUT", "HEALTHY"]);
  tracker.stop();
  expect(time.pending).toBe(0);
});

test("a leader does not blame nodes for its own pause", async () => {
  const { time, clock, tracker, told } = newLeader();
  tracker.heard("n1");
  await time.advance(4900);
  clock.pause();
  await time.advance(8000);
  clock.resume();
  await time.advance(3000);
  expect(told).toEqual(["HEALTHY"]);
  await time.advance(2000);
  expect(tracker.of("n1")).toBe("HEARTBEAT_TIMEOUT");
});

test("a leader that is behind times no node out, calls it UNKNOWN in time, and times it out once it has caught up", async () => {
  const world = newLeader();
  const { time, tracker, told } = world;
  tracker.heard("n1");
  await time.advance(5000);
  world.busySinceMs = time.nowMs;
  await time.advance(UNHEARD_HEALTHY_MAX_MS - 5001);
  expect(told).toEqual(["HEALTHY"]);
  await time.advance(60_001);
  expect(told).toEqual(["HEALTHY", "UNKNOWN"]);
  Object.assign(world, { busyMs: time.nowMs - world.busySinceMs, busySinceMs: Infinity });
  await time.advance(4999);
  expect(tracker.of("n1")).toBe("UNKNOWN");
  await time.advance(1);
  expect(tracker.of("n1")).toBe("HEARTBEAT_TIMEOUT");
});

test("a deposed leader gives no verdict", async () => {
  const world = newLeader();
  world.isActive = false;
  await world.time.advance(60_000);
  expect(world.told).toEqual([]);
});
