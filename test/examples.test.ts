import { readdirSync, readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { afterAll, beforeAll, expect, test } from "vitest";
import { startServer } from "../harness/servers.js";
import { until } from "../harness/until.js";
import { connect } from "../src/client/index.js";
import { launch } from "./support/child.js";

const ROOT = fileURLToPath(new URL("..", import.meta.url));
const shared = {};
beforeAll(async () => {
  shared.server = await startServer("tenure");
});
afterAll(() => shared.server?.remove());

function node(...args) {
  const run = launch([process.execPath, ...args], {
    cwd: ROOT,
    env: { ...process.env, FORCE_COLOR: "0", TENURE_ENDPOINTS: shared.server.url },
    stdio: ["ignore", "pipe", "inherit"],
  });
  return {
    prints: (pattern) => until(() => run.output.match(pattern)),
    /** Waits for a clean exit, and resolves to all that it printed. */
    async finish(signal) {
      if (signal) run.child.kill(signal);
      expect(await run.closed).toBe(0);
      return run.output;
    },
  };
}

const EXAMPLES = {
  async "election.js"(start) {
    const first = start();
    await first.prints(/counted to 1/);
    const second = start();
    await second.prints(/following process-\d+/);
    const output = await first.finish("SIGINT");
    expect(output).toContain("ended: its client was closed");
    const [, count] = await second.prints(/counted to (\d+)/);
    expect(Number(count)).toBe(output.match(/counted to/g).length + 1);
    await second.finish("SIGTERM");
  },
  async "service.js"(start) {
    const copies = [start(), start()];
    for (const [index, copy] of copies.entries()) {
      const [url] = await copy.prints(/http:\S+/);
      const answer = await until(async () => {
        const response = await fetch(`${url}/tickets`, { method: "POST" });
        return response.status !== 503 && response.text();
      });
      expect(answer).toContain(`ticket ${index + 1}, from tenure`);
    }
    for (const copy of copies) await copy.finish("SIGTERM");
  },
  async "lock.js"(start) {
    const outputs = await Promise.all([start().finish(), start().finish()]);
    expect(outputs.join("").match(/migrating/g)).toHaveLength(2);
    for (const output of outputs) expect(output).toContain("the schema is at version 2");
  },
  async "watch.js"(start) {
    const watcher = start();
    await watcher.prints(/Map/);
    await using client = await connect(shared.server.url);
    await client.kv.put("config/size", "large");
    await watcher.prints(/'config\/size' => 'large'/);
    await watcher.finish("SIGINT");
  },
  async "fenced-resource.js"(start) {
    expect(await start().finish()).toMatch(/^first .*accepted\nsecond .*accepted\nfirst .*refused\n$/);
  },
};

// The README's test runs the shell script.
const programs = readdirSync(`${ROOT}/examples`).filter((file) => file.endsWith(".js"));

test.each(programs)("examples/%s does what it says", (file) =>
  EXAMPLES[file](() => node(`examples/${file}`)),
);

const blocks = [...readFileSync(`${ROOT}/docs/library.md`, "utf8").matchAll(/^```js\r?\n(.*?)^```/gms)];

test.each(blocks.map(([, code], index) => [index + 1, code]))(
  "code block %i of docs/library.md prints what it says",
  async (_number, code) => {
    const promised = [...code.matchAll(/\/\/ prints: (.*)/g)].map(([, line]) => `${line}\n`);
    expect(await node("--input-type=module", "--eval", code).finish()).toBe(promised.join(""));
  },
);
