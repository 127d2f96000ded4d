import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { BUGS } from "./bugs.js";
import { CATCHERS } from "./catchers.js";
import { applyPatch } from "./patch.js";

test.each(Object.entries(BUGS))("the product still has the place to plant: %s", (_, patches) => {
  for (const patch of patches) {
    const source = readFileSync(new URL(`../../dist/${patch.module}`, import.meta.url), "utf8");
    expect(applyPatch(source, patch)).not.toBe(source);
  }
});

test("a seed is listed for every planted bug, and for nothing else", () => {
  expect(Object.keys(CATCHERS).sort()).toEqual(Object.keys(BUGS).sort());
});

test("a patch must match exactly once", () => {
  const patch = { module: "m.js", find: "x", put: "$&y" };
  expect(applyPatch("axb", patch)).toBe("a$&yb");
  expect(() => applyPatch("ab", patch)).toThrow("0 times");
  expect(() => applyPatch("xx", patch)).toThrow("2 times");
});
