import { expect, test } from "vitest";
import { SimulatedClock, VirtualTime } from "../../../sim/time.js";
import { TURN_MAX_MS, Turns } from "./turns.js";

test("a turn goes to the newest waiter, once, and is not held for long", async () => {
  const time = new VirtualTime();
  const turns = new Turns(new SimulatedClock(time), 1);
  const told = [];
  const pass = turns.take(0);
  for (const name of ["old", "middle", "new"])
    void turns
      .take(1.5 * TURN_MAX_MS)
      .then((turn) => told.push(`${name} ${turn ? "in" : "out"} ${time.nowMs}`));
  pass();
  pass();
  await time.advance(3 * TURN_MAX_MS);
  expect(told).toEqual(["new in 0", "middle in 1000", "old out 1500"]);
  expect([turns.waiting, time.pending]).toEqual([0, 0]);
  expect([turns.take(0), turns.take(0)]).toEqual([expect.any(Function), expect.any(Promise)]);
});

test("a turn that is kept outlasts its limit, but not its leader", async () => {
  const time = new VirtualTime();
  const turns = new Turns(new SimulatedClock(time), 1);
  turns.take(0, () => true);
  const next = turns.take(5 * TURN_MAX_MS);
  await time.advance(4 * TURN_MAX_MS);
  expect(turns.waiting).toBe(1);
  turns.passAll();
  expect(await next).toBeTypeOf("function");
});
