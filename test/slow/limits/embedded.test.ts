import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { HEAP_MIB } from "../../support/limits.js";
import { scratchDirectory } from "../../support/scratch.js";

const PROGRAM = `
  import { connect } from "tenure";
  import { serve } from "tenure/server";
  const server = await serve({ dataDir: process.argv[1], listenClientUrls: "http://127.0.0.1:0" });
  const client = await connect(server.endpoints);
  let count = 0;
  try {
    for (;;) await client.kv.put("k" + count++, "x".repeat(500_000));
  } catch (error) {
    console.log(count, error.message);
  }
  await client.close();
  await server.close();`;

test("an embedded member's quota fits the heap of its thread", async () => {
  const flags = [`--max-old-space-size=${HEAP_MIB}`, "--input-type=module", "--eval", PROGRAM];
  const { stdout } = await promisify(execFile)(process.execPath, [...flags, scratchDirectory()]);
  // A quarter of what 24 MiB leave is 18 MiB, which the 38th value passes.
  expect(stdout).toMatch(/^39 .*(full|space)/);
});
