import { spawnSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { scratchDirectory } from "./support/scratch.js";

function check(file, source) {
  const root = scratchDirectory();
  mkdirSync(dirname(join(root, file)), { recursive: true });
  writeFileSync(join(root, file), source);
  return spawnSync(process.execPath, ["scripts/check-imports.js", root], { encoding: "utf8" });
}

test("an import that points down passes", () => {
  expect(check("member/a.ts", 'import { b } from "../raft/b.js";').status).toBe(0);
});

test.each([
  ["raft/a.ts", 'import type { B } from "../member/b.js";', "not below it"],
  ["protocol/a.ts", 'export * from "../../sim/b.js";', "not below it"],
  ["client/engines/etcd/a.ts", 'await import("../../../server/b.js");', "server half"],
  ["storage/a.ts", 'import fs from "node:fs";', "passed in"],
  ["member/a.ts", "const now = Date.now();", "passed in"],
  ["client/engines/etcd/a.ts", "setTimeout(a, 1);", "passed in"],
  ["state/a.ts", "async function a() {}", "synchronous"],
  ["utils/a.ts", "", "no layer"],
])("%s may not say %j", (file, source, complaint) => {
  expect(check(file, source)).toMatchObject({ status: 1, stderr: expect.stringContaining(complaint) });
});
