import { Writable } from "node:stream";
import { expect, test } from "vitest";
import { SimulatedClock, VirtualTime } from "../../../sim/time.js";
import { STALL_MAX_MS, STREAMS_MAX, Streams } from "./streams.js";

test("readers that take nothing are given nothing more, are bounded in number, and are cut off", async () => {
  const time = new VirtualTime();
  const streams = new Streams(new SimulatedClock(time));
  let made = 0;
  async function* endless() {
    for (;;) yield { line: made++ };
  }
  const stalled = () => Object.assign(new Writable({ highWaterMark: 1, write() {} }), { writeHead() {} });
  const responses = Array.from({ length: STREAMS_MAX }, stalled);
  const sending = Promise.all(responses.map((response) => streams.send(response, endless)));
  await expect(streams.send(stalled(), endless)).rejects.toMatchObject({ kind: "too-many" });
  await time.settle(sending);
  expect([made, time.nowMs, streams.open]).toEqual([STREAMS_MAX, STALL_MAX_MS, 0]);
  expect(responses.every(({ destroyed }) => destroyed)).toBe(true);
});
