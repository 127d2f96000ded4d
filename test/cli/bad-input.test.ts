import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { beforeAll, describe, expect, test } from "vitest";
import { reservePort } from "../../harness/ports.js";
import { checkRunnable } from "../../src/tools/guard/runnable.js";
import { Scene } from "./harness.js";

let nowhere = "";
beforeAll(async () => {
  nowhere = `http://127.0.0.1:${await reservePort()}`;
});

describe.concurrent("with no server", () => {
  test.for([
    ["lock x --ttl 10 -- true", 125, /--ttl.*not a duration/],
    ["run x --ttl 1s -- true", 125, /at least 2s/],
    ["lock x --no-wait --timeout 1s -- true", 125, /cannot be used with/],
    ["run x --replace-stale -- true", 125, /needs an --id/],
    ["lock x --tll 5s true", 125, /unknown option '--tll'/],
    ["lock -1 job.sh -h", 127, /not in PATH/],
    ["run x", 125, /missing required argument 'command'/],
    ["run x -- job.sh", 127, /not in PATH; did you mean \.\/job\.sh/],
    ["run x -- ./beats", 126, /chmod \+x/],
    ["lock x -- true", 125, /tenure serve/],
    ["get x", 1, /tenure serve/],
    ["get x --endpoints ftp://127.0.0.1", 2, /not an endpoint/],
    ["watch x --from-revision 1e3", 2, /whole number/],
    ["user add ann:hunter2", 2, /^(?!.*hunter2).*a name with a colon/s],
    ["serve --join http://ann:hunter2@127.0.0.1:1", 2, /^(?!.*hunter2).*may not hold a user/s],
    ["serve -name -debug -heartbeat-interval 100 -log-level=info", 2, /--name: "-debug" is not a name/],
    ["del --prefix ", 2, /the key is empty/],
    ["l\x1bock", 2, /unknown command 'l\\x1bock'/],
  ])("%j exits with %d, and a message without a stack", async ([line, code, message], context) => {
    const result = await new Scene(context, nowhere).run(line.split(" "));
    expect(result).toEqual({ code, stdout: "", stderr: expect.stringMatching(message) });
    expect(result.stderr).toMatch(/^tenure: /);
    expect(result.stderr).not.toMatch(/^\s+at /m);
  });

  test("put refuses an input that is far too large", async (context) => {
    const { code, stderr } = await new Scene(context, nowhere).run(["put", "x"], Buffer.alloc(17 << 20));
    expect([code, stderr]).toEqual([2, expect.stringContaining("over 16777216 bytes")]);
  });

  test.for(["get x", "lock x -- true"])("%j loads nothing of the server", async (line, context) => {
    const scene = new Scene(context, nowhere);
    const hooks = join(scene.path, "hooks.mjs");
    writeFileSync(
      hooks,
      `import { writeSync } from "node:fs";
       import { register } from "node:module";
       import { isMainThread } from "node:worker_threads";
       if (isMainThread) register(import.meta.url);
       export function load(url, context, next) { writeSync(1, url + "\\n"); return next(url, context); }`,
    );
    const env = { NODE_OPTIONS: `--import=${pathToFileURL(hooks)}` };
    const { stdout } = await scene.start(line.split(" "), env).result();
    expect(stdout).toContain("/dist/client/connect.js");
    expect(stdout).not.toMatch(/\/dist\/(server|api|member|storage|state|raft)\/|pino|prom-client/);
  });
});

test("run and lock refuse on Windows", () => {
  expect(() => checkRunnable("node", "win32")).toThrow(/process groups, which Windows lacks/);
});
