// That the benchmark beside Consul works. It makes its own network namespace. Nothing here is about speed.
import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { expect, test } from "vitest";

const node = (...args) => promisify(execFile)(process.execPath, args, { timeout: 240_000 });

test("a quick run prints both programs' figures, and judges none", { timeout: 300_000 }, async () => {
  await node("scripts/build.js", "--tools");
  const { stdout } = await node("build/bench/consul/main.js", "--quick", "writes-1", "hand-over", "blocking");
  const rows = stdout.match(/^\| [\w-]+ \| [^|]+ \| [\d,.]+ \| [\d,.]+ \| [\d,.]+ \| [^|]* \| {2}\|$/gm);
  // A rate, two latencies and CPU for each of the first two, and two figures for the last.
  expect(rows, stdout).toHaveLength(10);
});
