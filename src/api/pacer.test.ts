import { expect, test } from "vitest";
import { Pacer } from "./pacer.js";

test("work that comes at once is done in order, a turn's worth at a time", async () => {
  const [turns, done] = [[], []];
  let nowMs = 0;
  const pacer = new Pacer({ monotonicMs: () => nowMs, soon: (step) => turns.push(step) });
  for (const [at, costMs] of [4, 4, 4, 50, 1, 1].entries()) {
    pacer.run(() => {
      nowMs += costMs;
      done.push(at);
    });
  }
  for (const count of [3, 4, 6]) {
    expect(done).toEqual([0, 1, 2, 3, 4, 5].slice(0, count));
    turns.shift()();
    await new Promise(setImmediate);
  }
});
