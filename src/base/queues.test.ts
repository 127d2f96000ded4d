import { expect, test } from "vitest";
import { deferred } from "./deferred.js";
import { Limiter } from "./limiter.js";
import { SerialQueue } from "./serial-queue.js";

test("a serial queue starts a task only when the last has ended, even by failing", async () => {
  const queue = new SerialQueue();
  const first = deferred();
  const started = [];
  const results = Promise.allSettled([
    queue.run(() => first.promise),
    queue.run(async () => started.push("second")),
  ]);
  await new Promise(setImmediate);
  expect([started, queue.size]).toEqual([[], 2]);
  first.reject(new Error("failed"));
  await queue.drained();
  expect([started, queue.size]).toEqual([["second"], 0]);
  expect((await results).map(({ status }) => status)).toEqual(["rejected", "fulfilled"]);
});

test("a limiter hands a permit to the oldest that still waits, ahead of a newcomer", () => {
  const limiter = new Limiter(1);
  const granted = [];
  expect([limiter.tryAcquire(), limiter.tryAcquire()]).toEqual([true, false]);
  const [giveUp] = ["a", "b", "c"].map((name) => limiter.wait(() => granted.push(name)));
  giveUp();
  limiter.release();
  expect([granted, limiter.waiting, limiter.tryAcquire()]).toEqual([["b"], 1, false]);
  limiter.release();
  limiter.release();
  expect([granted, limiter.tryAcquire(), limiter.tryAcquire()]).toEqual([["b", "c"], true, false]);
});
