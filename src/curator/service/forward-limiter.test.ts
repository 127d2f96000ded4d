import { expect, test } from "vitest";
import { SimulatedClock, VirtualTime } from "../../../sim/time.js";
import { ForwardLimiter, PERMIT_MAX_MS } from "./forward-limiter.js";

test("a permit goes to the newest waiter, once, and is not held for long", async () => {
  const time = new VirtualTime();
  const limiter = new ForwardLimiter(new SimulatedClock(time), 1);
  const told = [];
  const release = limiter.acquire(0);
  for (const name of ["old", "middle", "new"])
    void limiter
      .acquire(1.5 * PERMIT_MAX_MS)
      .then((permit) => told.push(`${name} ${permit ? "in" : "out"} ${time.nowMs}`));
  release();
  release();
  await time.advance(3 * PERMIT_MAX_MS);
  expect(told).toEqual(["new in 0", "middle in 1000", "old out 1500"]);
  expect([limiter.waiting, time.pending]).toEqual([0, 0]);
  expect([limiter.acquire(0), limiter.acquire(0)]).toEqual([expect.any(Function), expect.any(Promise)]);
});

test("a permit that is kept outlasts its limit, but not its leader", async () => {
  const time = new VirtualTime();
  const limiter = new ForwardLimiter(new SimulatedClock(time), 1);
  limiter.acquire(0, () => true);
  const next = limiter.acquire(5 * PERMIT_MAX_MS);
  await time.advance(4 * PERMIT_MAX_MS);
  expect(limiter.waiting).toBe(1);
  limiter.releaseAll();
  expect(await next).toBeTypeOf("function");
});
