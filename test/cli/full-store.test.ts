import { join } from "node:path";
import { expect, test } from "vitest";
import { reservePort } from "../../harness/ports.js";
import { Scene } from "./harness.js";

test("a full store says what to do, and `run` waits until there is space", async (context) => {
  const url = `http://127.0.0.1:${await reservePort()}`;
  const scene = new Scene(context, url);
  const dataDir = join(scene.path, "data");
  const server = scene.start([
    ...["serve", "--json", "--data-dir", dataDir, "--quota-backend-bytes", "50000"],
    ...["--listen-client-urls", url, "--listen-peer-urls", "http://127.0.0.1:0"],
  ]);
  await scene.until(() => server.stdout.endsWith("\n"));
  expect(JSON.parse(server.stdout)).toEqual({ endpoints: url, dataDir });

  expect((await scene.run(["put", "large"], "x".repeat(1_800_000))).stderr).toMatch(/too large.*1\.5 MiB/);
  expect((await scene.run(["put", "ballast"], "x".repeat(60_000))).code).toBe(0);
  expect((await scene.run(["put", "k", "v"])).stderr).toMatch(/the store is full, so delete keys/);
  await scene.says(server, "filled the quota of 50000 bytes");

  const run = scene.start(["run", "cron", "--", "echo", "ran"]);
  await scene.says(run, "the store is full");
  await scene.run(["del", "ballast"]);
  expect(await run.result()).toMatchObject({ code: 0, stdout: "ran\n" });
});
