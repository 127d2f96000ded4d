// What the client sends, counted between it and a real server.

import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { startServer } from "../harness/servers.js";
import { until } from "../harness/until.js";
import { systemClock } from "../src/base/clock.js";
import { systemRandom } from "../src/base/random.js";
import { createClient } from "../src/client/client.js";
import { openEtcd } from "../src/client/engines/etcd/engine.js";
import { dial } from "../src/client/engines/etcd/http2.js";
import { LONG, queueUp } from "./engine-suite/scene.js";

const shared = {};
beforeAll(async () => {
  shared.server = await startServer("tenure");
});
afterAll(() => shared.server?.remove());

/** With `plain`, the server seems to have no more than etcd's methods. */
async function counted(plain = false) {
  const paths = [];
  const engine = await openEtcd({
    endpoints: [shared.server.url],
    clock: systemClock,
    random: systemRandom,
    timeoutMs: 30_000,
    dial(endpoint) {
      const connection = dial(endpoint);
      const count =
        (open) =>
        (path, ...rest) =>
          paths.push(path) && open(plain ? path.replace("tenure.library", "absent") : path, ...rest);
      return { ...connection, call: count(connection.call), stream: count(connection.stream) };
    },
  });
  const client = createClient(engine, {
    clock: systemClock,
    random: systemRandom,
    processName: "client",
    warn() {},
  });
  onTestFinished(() => client.close());
  return { client, count: (method) => paths.filter((path) => path.endsWith(`/${method}`)).length };
}

test("a release wakes only the next waiter", async () => {
  const [front, back] = await Promise.all([counted(true), counted(true)]);
  const holder = await front.client.lock("herd", LONG);
  const next = await queueUp(front.client, "herd");
  const waiters = [];
  for (let index = 0; index < 10; index++) waiters.push(await queueUp(back.client, "herd"));
  const before = back.count("Txn");
  await holder.release();
  await next.outcome;
  // This event follows the release on the stream that would have woken the others.
  const { revision } = await back.client.kv.put("marker", "");
  await back.client.kv.watch("marker", { fromRevision: revision }).next();
  expect(back.count("Txn")).toBe(before);

  await next.tenure.release();
  await waiters[0].outcome;
  expect(back.count("Txn")).toBeGreaterThan(before);
});

test("hundreds of elections share their streams and one signal, with no warning", async () => {
  const { client, count } = await counted();
  const warnings = [];
  const warned = (warning) => warnings.push(warning);
  process.on("warning", warned);
  onTestFinished(() => void process.off("warning", warned));
  const stop = new AbortController();
  const renewed = new Set();
  const runs = Array.from({ length: 300 }, (_, index) =>
    client.election(`shard-${index}`).run({
      leader: (tenure) => tenure.onRenew(() => renewed.add(index)),
      signal: stop.signal,
    }),
  );
  await until(() => renewed.size === runs.length);
  stop.abort();
  await Promise.all(runs);
  // A stream that stalls on a busy machine is replaced, so there may be more than one of each.
  expect(count("LeaseKeepAlive") + count("Watch")).toBeLessThan(30);
  expect(warnings).toEqual([]);
});
