// Frames and buffers are shared to save work. These bound what that may cost in time and memory.
import { expect, test } from "vitest";
import { HOLD_MAX_MS } from "../../src/member/raft-output.js";
import { TICK_MS } from "../../src/raft/timing.js";
import { simulate } from "../script.js";
import { beginPut, hold, track } from "./scenario.fixture.js";

const LATENCY_MS = 0.1;

test("an idle follower hears of a commit within the hold, and one whose client waits hears at once", () =>
  simulate({}, async (world) => {
    const leader = await world.leader();
    const [origin, idle] = world.others(leader);
    await world.converge();
    world.network.weather.latencyMs = LATENCY_MS;
    // Frames that are still on their way at the old pace would be overtaken.
    await world.advance(TICK_MS / 5);
    for (let count = 0; count < 5; count++) {
      const index = leader.member.raft.log.lastIndex + 1;
      const knows = ({ member }) => member.raft.log.commitIndex >= index;
      track(beginPut(origin, "k", "v"));
      await world.until(() => knows(leader));
      await world.advance(2 * LATENCY_MS);
      expect(knows(origin)).toBe(true);
      await world.advance(2 * HOLD_MAX_MS);
      expect(knows(idle)).toBe(true);
      await world.converge();
    }
  }));

test("reads wait for the open question's answer, but only for a tick or two if that is lost", () =>
  simulate({}, async (world) => {
    const [follower] = world.others(await world.leader());
    await world.converge();
    const questions = hold(world, ({ kind }) => kind === "readRequest");
    const reads = [];
    for (let count = 0; count < 5; count++) {
      reads.push(track(follower.member.confirmRead()));
      await world.advance(1);
    }
    expect(questions.frames.splice(0)).toHaveLength(1);
    questions.release();
    await world.advance(2 * TICK_MS + 10);
    expect(reads.map(({ outcome }) => outcome)).toEqual(Array(5).fill("done"));
  }));

test("the entries that a leader keeps take about as much memory as it counts, whatever else it serves", () =>
  simulate({}, async (world) => {
    const leader = await world.leader();
    const { log } = leader.member.raft;
    const afterIndex = log.lastIndex;
    for (let count = 0; count < 50; count++) {
      await world.settle(beginPut(leader, "k", "v".repeat(256)));
      // As the responses to reads do, this uses up Node's shared pool of small buffers.
      for (let read = 0; read < 32; read++) Buffer.allocUnsafe(256);
      await world.advance(1);
    }
    const kept = new Set(log.after(afterIndex, Infinity).map(({ data }) => data.buffer));
    const keptBytes = [...kept].reduce((sum, { byteLength }) => sum + byteLength, 0);
    expect(keptBytes).toBeLessThan(2 * log.bytesBetween(afterIndex, log.lastIndex));
  }));
