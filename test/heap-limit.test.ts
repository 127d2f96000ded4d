import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { scratchDirectory } from "./support/scratch.js";

const MIB = 2 ** 20;

const ON_MAIN_THREAD = `
  import { measureMemory } from "./dist/server/config/memory.js";
  console.log(measureMemory().heapLimitBytes);`;

const EMBEDDED = `
  import { serve } from "tenure/server";
  const server = await serve({ dataDir: process.argv[1], listenClientUrls: "http://127.0.0.1:0" });
  const status = await fetch([server.endpoints].flat()[0] + "/tenure/v1/status");
  console.log((await status.json()).quotaBytes);
  await server.close();`;

async function run(program, flags, NODE_OPTIONS = "") {
  const args = [...flags, "--input-type=module", "--eval", program, scratchDirectory()];
  return Number(
    (await promisify(execFile)(process.execPath, args, { env: { ...process.env, NODE_OPTIONS } })).stdout,
  );
}

test.for([
  [["--max-old-space-size=64"], ""],
  [[], "--max-old-space-size=64"],
  [["--max_old_space_size=64", "--max-semi-space-size=128"], "--max-old-space-size=512"],
])(
  "the young generation is not counted as room for data, with %j and NODE_OPTIONS=%j",
  async ([flags, options]) => {
    expect(await run(ON_MAIN_THREAD, flags, options)).toBe(64 * MIB);
  },
);

test("an embedded member knows the flags of its process", async () => {
  expect(await run(EMBEDDED, ["--max-old-space-size=64", "--max-semi-space-size=128"])).toBe((40 * MIB) / 4);
});
