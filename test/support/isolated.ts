// Other people's programs may probe the network as they start. So a test that runs one does so in a
// network namespace that has only loopback, together with its servers.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { networkInterfaces } from "node:os";
import { basename } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, onTestFinished, test } from "vitest";

// Not `TENURE_...`, which a member would take for a misspelt setting.
const MARK = "TEST_TENURE_ISOLATED";
const ROOT = fileURLToPath(new URL("../..", import.meta.url));
/** The tests inside have their own limits. This one leaves room for a long range of seeds. */
const RUN_MAX_MS = 3_600_000;

export function assertIsolated() {
  expect(process.env[MARK], "this must run within `isolated`").toBe("1");
  expect(Object.keys(networkInterfaces())).toEqual(["lo"]);
}

/**
 * Wraps all the tests of a file: `isolated(import.meta.url, () => { test(...) })`. Outside, the file is one
 * test, which runs the file again inside. That run has its own process ids too, so nothing outlives it.
 */
export function isolated(fileUrl, defineTests) {
  if (process.env[MARK]) {
    assertIsolated();
    defineTests();
    return;
  }
  const file = fileURLToPath(fileUrl);
  test(`${basename(file)} passes in a network namespace`, { timeout: RUN_MAX_MS }, async () => {
    const asUser = process.getuid() === 0 ? [] : ["--map-current-user", "--keep-caps"];
    const namespaces = [...asUser, "--net", "--pid", "--mount-proc", "--kill-child"];
    // The shell stays as process 1, to collect orphans.
    const script = 'PATH="$PATH:/usr/sbin" ip link set lo up && "$@"; exit $?';
    const vitest = [process.execPath, "node_modules/vitest/vitest.mjs", "run", "--reporter=verbose", file];
    const inherited = Object.entries(process.env).filter(([name]) => !/^VITEST|_proxy$/i.test(name));
    const child = spawn("unshare", [...namespaces, "bash", "-c", script, "isolated", ...vitest], {
      cwd: ROOT,
      env: { ...Object.fromEntries(inherited), [MARK]: "1", NO_COLOR: "1" },
      stdio: ["ignore", "pipe", "pipe"],
    });
    onTestFinished(() => void child.kill("SIGKILL"));
    let output = "";
    for (const stream of [child.stdout, child.stderr]) stream.on("data", (text) => (output += text));
    const [code] = await once(child, "close");
    if (code !== 0 || !/^ +Tests +\d+ passed \(\d+\)$/m.test(output)) throw new Error(output);
    console.log(output.match(/^ +✓ .*$/gm).join("\n"));
  });
}
