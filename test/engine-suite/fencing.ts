import { expect, vi } from "vitest";
import { collect, ended, LONG, queueUp } from "./scene.js";

export function fencing(scenario) {
  const fenced = scenario.given({ kv: true });
  const writes = {
    put: (kv, key) => kv.put(key, "stale"),
    delete: (kv, key) => kv.delete(key),
    transaction: (kv, key) =>
      kv.transaction({
        compare: [{ key, version: 0n }],
        success: [{ put: key, value: "stale" }],
        failure: [{ put: key, value: "stale" }],
      }),
  };
  for (const [what, write] of Object.entries(writes)) {
    fenced(`A: the store refuses a ${what} sent before the client knows of its loss`, async (scene) => {
      const [direct, { client, relay }] = await Promise.all([scene.connect(), scene.remote()]);
      const key = `${scene.name}-data`;
      const old = await client.lock(scene.name, LONG);
      relay.silence();
      // On Consul a revoked tenure's successor waits until the old holder has given up by itself.
      if (direct.capabilities.fairQueue) await scene.driver.revoke(scene.server, old.key);
      else await scene.remove(direct, old.key);
      const { revision } = await (await direct.lock(scene.name, LONG)).kv.put(key, "fresh");

      expect(old.held).toBe(true);
      const writing = write(old.kv, key).catch((error) => error);
      // The write is on the wire before any news can come back.
      await new Promise(setImmediate);
      relay.restore();
      expect(await writing).toMatchObject({ name: "TenureEndedError", key: old.key, token: old.token });
      expect(old.held).toBe(false);
      expect(await direct.kv.get(key)).toMatchObject({ value: "fresh", modRevision: revision });
    });
  }

  fenced("a fenced read is refused too, before the client knows of its loss", async (scene) => {
    const [direct, { client, relay }] = await Promise.all([scene.connect(), scene.remote()]);
    const tenure = await client.lock(scene.name, LONG);
    relay.silence();
    await scene.remove(direct, tenure.key);
    const reading = tenure.kv.get(scene.name).catch((error) => error);
    await new Promise(setImmediate);
    relay.restore();
    expect(await reading).toBe(await ended(tenure));
  });

  const losses = {
    "its key is deleted": (scene, client, key) => scene.remove(client, key),
    "its key is overwritten": (scene, client, key) => scene.overwrite(client, key),
    "its lease is revoked": (scene, _client, key) => scene.driver.revoke(scene.server, key),
  };
  for (const [how, cause] of Object.entries(losses)) {
    scenario.given(how.includes("revoked") ? { revoke: true } : {})(
      `a holder is told exactly once when ${how}`,
      async (scene) => {
        const client = await scene.connect();
        const tenure = await client.lock(scene.name, LONG);
        const waiter = await queueUp(client, scene.name);
        const cleanup = vi.fn();
        tenure.defer(cleanup);
        const watched = client.capabilities.kv && collect(tenure.kv.watch(`${scene.name}-data`));
        await cause(scene, client, tenure.key);

        const reason = await ended(tenure);
        expect(reason).toMatchObject({ name: "TenureEndedError", key: tenure.key, token: tenure.token });
        expect(reason.revision).toBeGreaterThan(tenure.token);
        expect(reason.message).toContain(`at revision ${reason.revision}`);
        if (watched) expect(await watched.done).toBe(reason);
        await tenure.release();
        await waiter.outcome;
        expect([tenure.held, tenure.remainingMs, cleanup.mock.calls.length]).toEqual([false, 0, 1]);
      },
    );
  }

  fenced("a holder's own failed comparison, or refused request, does not end its tenure", async (scene) => {
    const tenure = await (await scene.connect()).lock(scene.name, LONG);
    const key = `${scene.name}-data`;
    const result = await tenure.kv.transaction({
      compare: [{ key, value: "absent" }],
      failure: [{ put: key, value: "fallback" }, { get: key }],
    });
    expect(result).toMatchObject({
      succeeded: false,
      results: [{}, { entry: { modRevision: result.revision } }],
    });
    await expect(tenure.kv.put(key, new Uint8Array(1_600_000))).rejects.toMatchObject({
      name: "RequestError",
    });
    expect(tenure.held).toBe(true);
  });

  scenario("a holder whose event loop was blocked knows at once, and writes nothing", async (scene) => {
    const { child, line, exited } = await scene.spawn("blocked");
    expect(await line()).toBe("holding");
    const client = await scene.connect();
    const successor = await client.lock(scene.name, LONG);
    child.stdin.end();
    expect(await line()).toBe("false expired");
    await exited;
    if (client.capabilities.kv) expect(await successor.kv.get(`${scene.name}-data`)).toBeUndefined();
  });
}
