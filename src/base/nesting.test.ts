import { expect, test } from "vitest";
import { DEPTH_MAX, nestsTooDeep } from "./nesting.js";

test.each([
  [DEPTH_MAX, false],
  [DEPTH_MAX + 2, true],
  [100_000, true],
])("a value nested %i deep is too deep: %s", (levels, expected) => {
  const value = JSON.parse(`${'[0,{"a":'.repeat(levels / 2)}null${"}]".repeat(levels / 2)}`);
  expect(nestsTooDeep(value)).toBe(expected);
});
