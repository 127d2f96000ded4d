import { expect, test } from "vitest";
import { SimulatedClock, VirtualTime } from "../../../sim/time.js";
import { HealthBoard, SWEEP_MS, VOUCH_MAX_MS } from "./health.js";

function newLeader() {
  const time = new VirtualTime();
  const world = {
    time,
    clock: new SimulatedClock(time),
    stands: true,
    told: [],
    busySinceMs: Infinity,
    busyMs: 0,
  };
  const board = new HealthBoard(
    world.clock,
    () => world.stands,
    (_name, health) => world.told.push(health),
    () => Math.min(time.nowMs, world.busySinceMs) - world.busyMs,
  );
  board.add("n1", "UNKNOWN");
  return Object.assign(world, { board });
}

test("a node is UNKNOWN until a new leader has listened for 10 s", async () => {
  const { time, board, told } = newLeader();
  await time.advance(9999);
  expect(board.of("n1")).toBe("UNKNOWN");
  await time.advance(1);
  expect(told).toEqual(["HEARTBEAT_TIMEOUT"]);
});

test("a node times out 10 s after its last heartbeat, whatever the wall clock does, and can come back", async () => {
  const { time, clock, board, told } = newLeader();
  await time.advance(4321);
  board.heard("n1");
  clock.jumpWall(3_600_000);
  await time.advance(9999);
  expect(told).toEqual(["HEALTHY"]);
  await time.advance(SWEEP_MS);
  board.heard("n1");
  expect(told).toEqual(["HEALTHY", "HEARTBEAT_TIMEOUT", "HEALTHY"]);
  board.stop();
  expect(time.pending).toBe(0);
});

test("a leader does not blame nodes for its own pause", async () => {
  const { time, clock, board, told } = newLeader();
  board.heard("n1");
  await time.advance(4900);
  clock.pause();
  await time.advance(8000);
  clock.resume();
  await time.advance(3000);
  expect(told).toEqual(["HEALTHY"]);
  await time.advance(2000);
  expect(board.of("n1")).toBe("HEARTBEAT_TIMEOUT");
});

test("a leader that is behind blames nobody, stops vouching in time, and judges once it has caught up", async () => {
  const world = newLeader();
  const { time, board, told } = world;
  board.heard("n1");
  await time.advance(5000);
  world.busySinceMs = time.nowMs;
  await time.advance(VOUCH_MAX_MS - 5001);
  expect(told).toEqual(["HEALTHY"]);
  await time.advance(60_001);
  expect(told).toEqual(["HEALTHY", "UNKNOWN"]);
  Object.assign(world, { busyMs: time.nowMs - world.busySinceMs, busySinceMs: Infinity });
  await time.advance(4999);
  expect(board.of("n1")).toBe("UNKNOWN");
  await time.advance(1);
  expect(board.of("n1")).toBe("HEARTBEAT_TIMEOUT");
});

test("a deposed leader gives no verdict", async () => {
  const world = newLeader();
  world.stands = false;
  await world.time.advance(60_000);
  expect(world.told).toEqual([]);
});
