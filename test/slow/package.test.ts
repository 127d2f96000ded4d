// What a newcomer gets from HEAD. It installs dependencies, so it needs npm's cache or its registry.
import { execFile } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { promisify } from "node:util";
import { describe, expect, test } from "vitest";
import { reservePort } from "../../harness/ports.js";
import { VERSION } from "../../src/base/version.js";
import { overlapOf, Scene } from "../cli/harness.js";

const ROOT = fileURLToPath(new URL("../..", import.meta.url));
const INSTALL_LIMIT_MS = 300_000;

/** Without what `npm run` adds, so that no tool is borrowed from this checkout. */
const ENV = {
  ...Object.fromEntries(
    Object.entries(process.env).filter(([name]) => !/^npm_(?!config_(registry|cache)$)/.test(name)),
  ),
  PATH: process.env.PATH.split(":")
    .filter((directory) => !directory.endsWith("node_modules/.bin"))
    .join(":"),
  npm_config_prefer_offline: "true",
  npm_config_audit: "false",
  npm_config_update_notifier: "false",
};

const CONSUMER = `
import { connect, type Tenure } from "tenure";
import { serve } from "tenure/server";

const server = await serve({ dataDir: "data", listenClientUrls: "CLIENT_URL", listenPeerUrls: "PEER_URL", logLevel: "silent" });
const client = await connect("CLIENT_URL");
const lock: Tenure = await client.lock("consumer");
const token: bigint = lock.token;
console.log(typeof token, (await fetch("CLIENT_URL/ui/main.js")).status);
await client.close();
await server.close();
`;

async function run(cwd, program, ...args) {
  const options = { cwd, env: ENV, timeout: INSTALL_LIMIT_MS };
  const { stdout } = await promisify(execFile)(program, args, options).catch((error) => {
    throw new Error(`${error.message}\n${error.stdout}`);
  });
  return stdout;
}

async function setUp(context) {
  const [url, peerUrl] = [await reservePort(), await reservePort()].map((port) => `http://127.0.0.1:${port}`);
  const scene = new Scene(context, url);
  scene.env = { ...ENV, TENURE_ENDPOINTS: url };
  const clone = join(scene.path, "clone");
  await run(scene.path, "git", "clone", "--quiet", ROOT, clone);
  return { scene, clone, url, peerUrl };
}

describe("the package", { timeout: INSTALL_LIMIT_MS }, () => {
  test("a bare clone serves with npm start, and killing npx tenure run hands over", async (context) => {
    const { scene, clone, url, peerUrl } = await setUp(context);
    const flags = [
      "--listen-client-urls",
      url,
      "--listen-peer-urls",
      peerUrl,
      "--data-dir",
      join(scene.path, "data"),
    ];
    const server = scene.spawn(["npm", "start", "--", ...flags], { cwd: clone });
    await scene.until(
      () => server.stdout.includes("npx tenure run") || server.child.exitCode !== null,
      INSTALL_LIMIT_MS,
    );
    expect(server.stdout, server.stderr).toContain(`serving at ${url}`);

    writeFileSync(join(clone, "job.sh"), `#!/bin/sh\ncd .. && exec ./job.sh\n`, { mode: 0o755 });
    // npx links the checkout into its cache, which must not outlive the test.
    const env = { npm_config_cache: join(scene.path, "cache") };
    const contend = (WHO) =>
      scene.spawn(["npx", "tenure", "run", "cron", "--", "./job.sh"], { cwd: clone, env: { ...env, WHO } });
    let holder = contend("a");
    let job = await scene.job("a");
    for (const [signal, old, next] of [
      ["SIGTERM", "a", "b"],
      ["SIGKILL", "b", "c"],
    ]) {
      const standby = contend(next);
      await scene.says(standby, `holds with token ${job.token}`);
      holder.child.kill(signal);
      const nextJob = await scene.job(next);
      expect(nextJob.token).toBeGreaterThan(job.token);
      expect(await job.running()).toBe(false);
      expect(
        overlapOf(
          scene.beats().filter(({ token }) => token >= job.token),
          old,
        ),
      ).toEqual([]);
      [holder, job] = [standby, nextJob];
    }
    for (const program of [holder, server]) {
      program.child.kill("SIGTERM");
      await program.closed;
    }
    expect(await run(clone, "git", "status", "--porcelain")).toBe("?? job.sh\n");
  });

  test.for(["npm pack", "a git URL"])(
    "installed from %s, it runs and its types compile",
    async (source, context) => {
      const { scene, clone, url, peerUrl } = await setUp(context);
      const here = (...command) => run(scene.path, ...command);
      if (source === "npm pack") await run(clone, "npm", "pack");
      const spec =
        source === "npm pack" ? join(clone, `tenure-${VERSION}.tgz`) : `git+${pathToFileURL(clone)}`;
      writeFileSync(join(scene.path, "package.json"), '{ "type": "module" }');
      await here("npm", "install", spec);
      expect(await here("node_modules/.bin/tenure", "--version")).toBe(`${VERSION}\n`);

      writeFileSync(
        join(scene.path, "consumer.ts"),
        CONSUMER.replaceAll("CLIENT_URL", url).replace("PEER_URL", peerUrl),
      );
      const flags = ["--strict", "--module", "nodenext", "--target", "es2022", "--listFiles", "consumer.ts"];
      const files = await here(join(ROOT, "node_modules/.bin/tsc"), ...flags);
      expect(files).toContain("tenure/dist/server/index.d.ts");
      expect(files).not.toMatch(/generated|@bufbuild/);
      expect(await here(process.execPath, "consumer.js")).toBe("bigint 200\n");

      const serve = ["serve", "--listen-client-urls", url, "--listen-peer-urls", peerUrl];
      await scene.says(scene.spawn(["node_modules/.bin/tenure", ...serve]), "serving at");
      const job = scene.spawn(["node_modules/.bin/tenure", "lock", "x", "--", "echo", "ran"]);
      expect(await job.result()).toMatchObject({ code: 0, stdout: "ran\n" });
    },
  );

  test("publint finds nothing", async () => {
    expect(await run(ROOT, "node_modules/.bin/publint", "--strict")).toContain("All good");
  });

  test("the lock file names no registry host", () => {
    const { packages } = JSON.parse(readFileSync(join(ROOT, "package-lock.json"), "utf8"));
    expect(Object.values(packages).flatMap(({ resolved }) => resolved ?? [])).toEqual([]);
  });

  test("VERSION is the one in package.json", () => {
    expect(VERSION).toBe(JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8")).version);
  });
});
