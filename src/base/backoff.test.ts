import { expect, test } from "vitest";
import { Backoff, backoffMs, withJitter } from "./backoff.js";

test("delays double up to the limit, and start again after a reset", () => {
  const backoff = new Backoff({ firstMs: 100, maxMs: 500 });
  expect(Array.from({ length: 5 }, () => backoff.next())).toEqual([100, 200, 400, 500, 500]);
  backoff.reset();
  expect([backoff.delayMs, backoff.next(), backoff.delayMs]).toEqual([100, 100, 200]);
});

test("a delay stays in its range after any number of failures", () => {
  expect(backoffMs({ firstMs: 100, maxMs: 500 }, 5000)).toBe(500);
  expect(backoffMs({ firstMs: 0, maxMs: 500 }, 5000)).toBe(0);
});

test("jitter takes off at most half", () => {
  expect([0, 0.5, 1].map((drawn) => withJitter(100, () => drawn))).toEqual([100, 75, 50]);
});
