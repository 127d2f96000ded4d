import { expect, onTestFinished, test } from "vitest";
import { reserveAddress, ServerProcess, startServer } from "../../../harness/servers.js";
import { memberPath } from "../../../src/protocol/admin.js";
import { answers, PATIENTLY, SLOW } from "./harness.js";

/** A disk that never opens the manifest. */
const ENDLESS_RECOVERY = `
  import fs from "node:fs/promises";
  import { syncBuiltinESMExports } from "node:module";
  const { open } = fs;
  fs.open = (path, ...rest) => (path.endsWith("manifest") ? new Promise(() => {}) : open(path, ...rest));
  syncBuiltinESMExports();
`;

test("a learner is not ready, and a member without a quorum is alive", SLOW, async () => {
  const first = await startServer("tenure");
  onTestFinished(() => first.remove());
  const address = await reserveAddress("b");
  const change = async (action, body) =>
    (await fetch(first.url + memberPath(action), { method: "POST", body: JSON.stringify(body) })).status;
  expect(await change("add", { role: "learner", peerUrls: [address.peerUrl] })).toBe(200);
  const second = new ServerProcess("tenure", address, ["--join", first.url]);
  onTestFinished(() => second.remove());
  await second.start();
  expect(await answers(`${second.url}/readyz`, 503)).toMatch(/learner/);
  expect(await answers(`${second.url}/readyz/non_learner`, 503)).toMatch(/^\[-\]non_learner failed: /);
  for (const path of ["/readyz/linearizable_read", "/readyz?exclude=non_learner"])
    await answers(second.url + path, 200);
  await expect.poll(() => change("promote", { member: "b" }), PATIENTLY).toBe(200);
  await answers(`${second.url}/readyz`, 200);

  await first.kill();
  await answers(`${second.url}/readyz`, 503);
  for (const path of [
    "/livez",
    "/health?serializable=true",
    "/readyz/serializable_read",
    "/readyz?exclude=linearizable_read",
  ])
    await answers(second.url + path, 200);
});

test("while a member reads its data, its metrics port says that it is alive and not ready", async () => {
  const { url } = await reserveAddress("metrics");
  const server = await startServer("tenure", ["--listen-metrics-urls", url]);
  onTestFinished(() => server.remove());
  await server.kill("SIGTERM");
  server.command.splice(1, 0, "--import", `data:text/javascript,${encodeURIComponent(ENDLESS_RECOVERY)}`);
  server.spawn();
  for (const path of ["/livez", "/livez/serializable_read", "/health?serializable=true"])
    await answers(url + path, 200);
  for (const path of ["/readyz/linearizable_read", "/health", "/metrics"]) await answers(url + path, 503);
  expect(await answers(`${url}/readyz`, 503)).toMatch(/reading its data directory/);
  await expect(fetch(server.url)).rejects.toMatchObject({ cause: { code: "ECONNREFUSED" } });
});
