import { expect } from "vitest";
import { until } from "../../harness/until.js";
import { collect, ended, LONG, queueUp } from "./scene.js";

export function watches(scenario) {
  const historic = scenario.given({ watchHistory: true });

  historic("a watch yields the puts and deletes of its keys, from a revision on", async (scene) => {
    const { kv } = await scene.connect();
    const [a, b] = [`${scene.name}/a`, `${scene.name}/b`];
    await kv.put(a, "before");
    const first = await kv.put(a, "1");
    await kv.put(`${scene.name}-other`, "");
    const all = collect(kv.watch(`${scene.name}/`, { prefix: true, fromRevision: first.revision }));
    const one = collect(kv.bytes.watch(b, { fromRevision: first.revision }));
    const { revision } = await kv.transaction({
      success: [{ delete: a }, { put: b, value: Uint8Array.of(50) }],
    });
    await until(() => all.length === 3 && one.length === 1);
    expect(all).toEqual([
      { type: "put", key: a, value: "1", revision: first.revision },
      { type: "delete", key: a, revision },
      { type: "put", key: b, value: "2", revision },
    ]);
    expect(one[0].value).toEqual(Uint8Array.of(50));
  });

  scenario.given({ kv: true })("a watch with no revision starts with the next change", async (scene) => {
    const { kv } = await scene.connect();
    await kv.put(scene.name, "before");
    const events = collect(kv.watch(scene.name, { onGap() {} }));
    let count = 0;
    await until(async () => (await kv.put(scene.name, `after ${++count}`)) && events[0]);
    expect(events[0].value).toMatch(/^after/);
  });

  historic("a watch has no gap or repeat across resets and a restart", async (scene) => {
    const server = await scene.ownServer();
    const [{ kv }, { client, relay }] = await Promise.all([scene.connect(), scene.remote()]);
    const written = [(await kv.put(scene.name, "")).revision];
    const events = collect(client.kv.watch(scene.name, { fromRevision: written[0] }));
    for (let round = 1; round <= 40; round++) {
      written.push((await kv.put(scene.name, "")).revision);
      if (round % 10 === 0) await until(() => events.length >= written.length);
      if (round % 7 === 0) relay.reset();
      if (round === 25) {
        await server.kill();
        await server.start();
        await kv.get(scene.name);
      }
    }
    expect(events.map(({ revision }) => revision)).toEqual(written);
  });

  historic("a slow consumer misses nothing, and holds up no other watch", async (scene) => {
    await scene.ownServer();
    const { kv } = await scene.connect();
    const { revision: fromRevision } = await kv.put(scene.name, "0");
    const slow = kv.watch(scene.name, { fromRevision });
    await slow.next();
    const quick = collect(kv.watch(scene.name, { fromRevision }));
    for (let index = 1; index <= 12; index++) await kv.put(scene.name, String(index).padEnd(2 ** 20));
    await until(() => quick.length === 13);
    for (let index = 1; index <= 12; index++) expect(Number((await slow.next()).value.value)).toBe(index);
  });

  historic(
    "compaction fails reads and watches that need it, even if it hides only a delete",
    async (scene) => {
      const server = await scene.ownServer();
      const [{ kv }, { client, relay }] = await Promise.all([scene.connect(), scene.remote()]);
      const { revision: old } = await kv.put(scene.name, "");
      const reports = [];
      const events = collect(
        client.kv.watch(scene.name, { fromRevision: old, onStale: (error) => reports.push(error) }),
      );
      await until(() => events[0]);
      relay.silence();
      const { revision } = await kv.delete(scene.name);
      const { revision: later } = await kv.put(scene.name, "later");
      await scene.driver.compact(server, later);
      await until(() => reports[0]);
      relay.reset();
      relay.restore();
      expect(await events.done).toMatchObject({
        name: "CompactedError",
        revision,
        oldestRevision: scene.driver.keepsCompactedDelete ? later : later + 1n,
      });
      expect(reports).toMatchObject([{ name: "UnavailableError" }]);
      await expect(kv.get(scene.name, { revision: old })).rejects.toMatchObject({
        name: "CompactedError",
        revision: old,
      });
    },
  );

  historic("a new watch that starts at a compacted delete does not pass over it", async (scene) => {
    const server = await scene.ownServer();
    const { kv } = await scene.connect();
    await kv.put(scene.name, "");
    const { revision } = await kv.delete(scene.name);
    await scene.driver.compact(server, revision);
    await kv.put(scene.name, "later");
    const first = kv.watch(scene.name, { fromRevision: revision }).next();
    if (scene.driver.keepsCompactedDelete)
      expect((await first).value).toMatchObject({ type: "delete", revision });
    else await expect(first).rejects.toMatchObject({ name: "CompactedError", revision });
  });

  historic("a holder and a waiter outlive the compaction of what their watches needed", async (scene) => {
    const server = await scene.ownServer();
    const [direct, { client, relay }] = await Promise.all([scene.connect(), scene.remote()]);
    const holder = await direct.lock(scene.name, LONG);
    const waiter = await queueUp(client, scene.name);
    relay.silence();
    await holder.release();
    await scene.driver.compact(server, (await direct.kv.put(`${scene.name}-data`, "")).revision);
    relay.reset();
    relay.restore();
    const tenure = await waiter.outcome;
    await tenure.kv.put(`${scene.name}-data`, "mine");
    await direct.kv.delete(tenure.key);
    expect((await ended(tenure)).kind).toBe("deleted");
  });
}
