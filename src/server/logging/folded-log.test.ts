import { expect, onTestFinished, test, vi } from "vitest";
import { FoldedLog } from "./folded-log.js";

test("a flood costs a line a minute for each cause, and only so many causes", () => {
  vi.useFakeTimers();
  onTestFinished(() => vi.useRealTimers());
  const lines = [];
  const log = new FoldedLog({ warn: (fields) => lines.push(fields) }, "failed");
  for (let count = 0; count < 1000; count++) log.warn("same", { from: count });
  vi.advanceTimersByTime(180_000);
  expect(lines.splice(0)).toEqual([
    { cause: "same", from: 0 },
    { cause: "same", repeats: 999 },
  ]);
  for (let count = 0; count < 1000; count++) log.warn(`cause ${count}`, {});
  expect(lines).toHaveLength(17);
});
