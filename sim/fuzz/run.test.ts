import { expect, test } from "vitest";
import { playSeed } from "../runner/outcome.js";

test.each([3, 4, 5])("seed %i keeps every promise for over a virtual minute", async (seed) => {
  const { failure, virtualMs, marks } = await playSeed(seed);
  expect(failure?.report).toBeUndefined();
  expect(virtualMs).toBeGreaterThan(60_000);
  expect(marks.includes("api: read in slices")).toBe(seed === 5);
});
