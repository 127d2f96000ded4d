import { spawn } from "node:child_process";
import { once } from "node:events";
import { PassThrough } from "node:stream";
import { expect, onTestFinished, test } from "vitest";
import { SimulatedClock, VirtualTime } from "../../../sim/time.js";
import { ProcessGroup, SIGHTING_FRESH_MS } from "./group.js";

/** A real group, which stands for a stranger's once the pretended anchor has died. */
async function setUp() {
  const child = spawn("sleep", ["60"], { detached: true });
  onTestFinished(() => child.kill("SIGKILL"));
  const exited = once(child, "exit");
  const time = new VirtualTime();
  const clock = new SimulatedClock(time);
  const socket = new PassThrough();
  const group = new ProcessGroup(clock, { group: child.pid, anchor: 0 }, socket);
  await time.advance(10_000);
  return {
    time,
    clock,
    group,
    killAnchor: () => clock.deliver(() => socket.emit("end")),
    /** SIGTERM, unless something else has killed it first. */
    async fate() {
      await time.advance(10_000);
      child.kill("SIGTERM");
      return (await exited)[1];
    },
  };
}

test("a group is killed when its time is up, and leaves no timer", async () => {
  const { time, group, fate } = await setUp();
  group.killAfter(500);
  group.killAfter(60_000);
  expect([await fate(), time.pending]).toEqual(["SIGKILL", 0]);
});

test("a group is killed at once if its anchor dies", async () => {
  const { killAnchor, fate } = await setUp();
  killAnchor();
  expect(await fate()).toBe("SIGKILL");
});

test("a group whose anchor died during a freeze gets no signal, not even an overdue one", async () => {
  const { time, clock, group, killAnchor, fate } = await setUp();
  group.killAfter(500);
  clock.pause();
  await time.advance(SIGHTING_FRESH_MS + 1);
  killAnchor();
  clock.resume();
  await time.settle(group.killed);
  group.signal("SIGKILL");
  expect(await fate()).toBe("SIGTERM");
});
