import { expect, test } from "vitest";
import { SimulatedClock, VirtualTime } from "../../sim/time.js";
import { Log } from "./log.js";

test("a flood of one warning is a line a minute, loses no count, and buries no other", async () => {
  const time = new VirtualTime();
  const lines = [];
  const log = new Log(new SimulatedClock(time), { warn: ({ kind, count }) => lines.push([kind, count]) });
  for (let second = 0; second < 120; second++) {
    for (let each = 0; each < 500; each++) log.warn("flood", `request ${each} failed`);
    if (second === 30) log.warn("cause", "the key is gone");
    await time.advance(1000);
  }
  expect(lines).toEqual([
    ["flood", undefined],
    ["cause", undefined],
    ["flood", 29_999],
    ["flood", 30_000],
  ]);

  await time.advance(60_000);
  expect(time.pending).toBe(0);
  log.warn("flood", "again");
  expect(lines.slice(4)).toEqual([["flood", undefined]]);
});
