// Node keeps a signal from `AbortSignal.any` or `timeout` alive while it has a listener, so none may be left.
import { getEventListeners } from "node:events";
import { expect } from "vitest";
import { until } from "../../harness/until.js";
import { LONG, queueUp } from "./scene.js";

/** Gives the call a signal of its own, and checks that the client has let go of it afterwards. */
async function using(call) {
  const signal = AbortSignal.any([new AbortController().signal]);
  const result = await call(signal);
  expect(getEventListeners(signal, "abort"), String(call)).toEqual([]);
  return result;
}

async function first(iterable) {
  for await (const item of iterable) return item;
}

export function signals(scenario) {
  scenario("a finished call on a lock or an election keeps nothing of its signal", async (scene) => {
    const { name, server } = scene;
    const client = await using((signal) => scene.connect(server.url, { signal, timeout: 30_000 }));
    const election = client.election(name, LONG);
    const tenure = await using((signal) => client.lock(name, { ...LONG, signal }));
    expect(await using((signal) => client.tryLock(name, { ...LONG, signal }))).toBeUndefined();
    expect((await using((signal) => election.leader({ signal }))).token).toBe(tenure.token);
    expect((await using((signal) => first(election.observe({ signal })))).token).toBe(tenure.token);
    await using(async (signal) => {
      const waiter = await queueUp(client, name, { ...LONG, signal });
      await tenure.release();
      await (await waiter.outcome).release();
    });
    await using(async (signal) => {
      let led = false;
      const run = election.run({ signal, leader: () => (led = true) });
      await until(() => led);
      await election[Symbol.asyncDispose]();
      await run;
    });
  });

  scenario.given({ kv: true })("a finished request or watch keeps nothing of its signal", async (scene) => {
    const client = await scene.connect();
    const key = `${scene.name}-key`;
    for (const { kv } of [client, await client.lock(scene.name, LONG)]) {
      const { revision } = await using((signal) => kv.put(key, "a", { signal }));
      await using((signal) => kv.get(key, { signal }));
      await using((signal) => kv.list(key, { signal }));
      await using((signal) => first(kv.watch(key, { fromRevision: revision, signal, onGap() {} })));
      await using((signal) => kv.transaction({ compare: [{ key, value: "a" }] }, { signal }));
      await using((signal) => kv.delete(key, { signal }));
      await using((signal) => expect(kv.put(key, "x".repeat(2 ** 21), { signal })).rejects.toThrow());
    }
  });

  scenario.given({ kv: true })("a signal that a finished call used still ends the next", async (scene) => {
    const client = await scene.connect();
    const controller = new AbortController();
    const { signal } = controller;
    await client.kv.get(scene.name, { signal });
    const watched = first(client.kv.watch(scene.name, { signal }));
    await client.kv.get(scene.name, { signal });
    controller.abort();
    expect(await watched).toBeUndefined();
  });
}
