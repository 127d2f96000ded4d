import { expect } from "vitest";
import { reservePort } from "../../harness/ports.js";
import { until } from "../../harness/until.js";
import { campaign, ended, LONG, renewal, SHORT } from "./scene.js";

export function faults(scenario) {
  scenario("after an outage longer than the TTL, exactly one of two candidates leads", async (scene) => {
    const server = await scene.ownServer();
    const [one, two] = await Promise.all([scene.connect(), scene.connect()]);
    const a = campaign(one, scene.name, SHORT);
    const old = await a.tenure();
    const b = campaign(two, scene.name, SHORT);
    await scene.contending(one, 2);
    const { fairQueue } = one.capabilities;
    const oldKeys = fairQueue ? await scene.queue(one) : [];
    await server.kill();
    await ended(old);
    if (fairQueue) await until(() => b.errors.some(({ name }) => name === "CandidacyEndedError"));
    await server.start();

    const held = () => [...a.tenures, ...b.tenures].filter((tenure) => tenure.held);
    const [winner] = await until(() => held().length > 0 && held());
    const loser = a.tenures.includes(winner) ? b : a;
    await until(() => loser.followed.at(-1)?.token === winner.token);
    expect(held()).toEqual([winner]);
    expect(winner.token).toBeGreaterThan(old.token);
    expect(oldKeys).not.toContain(winner.key);
  });

  scenario("a tenure outlives a restart that is shorter than its TTL", async (scene) => {
    const server = await scene.ownServer();
    const client = await scene.connectAsIs();
    const tenure = await client.lock(scene.name, { ttl: Math.min(LONG.ttl, client.capabilities.maxTtl) });
    await server.kill();
    await server.start();
    await client.election(scene.name).leader();
    await scene.use(client, tenure);
    await scene.remove(client, tenure.key);
    expect((await ended(tenure)).kind).toBe("deleted");
  });

  for (const lost of ["requests", "responses"]) {
    scenario(`a holder whose ${lost} vanish gives up before its successor starts`, async (scene) => {
      const [direct, { client, relay }] = await Promise.all([scene.connect(), scene.remote()]);
      const old = await client.lock(scene.name, SHORT);
      await renewal(old);
      relay.silence(lost);
      await direct.lock(scene.name, LONG);
      expect([old.held, old.signal.reason.kind]).toEqual([false, "expired"]);
    });
  }

  for (const [how, fail] of [
    ["dies", (relay) => relay.close()],
    ["goes silent", (relay) => relay.silence()],
  ]) {
    scenario(
      `a holder keeps its tenure, and its watch on its key, when its endpoint ${how}`,
      async (scene) => {
        const [first, second] = [await scene.relay(), await scene.relay()];
        second.silence();
        const client = await scene.connect([
          `http://127.0.0.1:${await reservePort()}`,
          first.url,
          second.url,
        ]);
        second.restore();
        const tenure = await client.lock(scene.name, { ttl: 10_000 });
        await fail(first);
        await renewal(tenure);
        await scene.use(client, tenure);
        await scene.remove(client, tenure.key);
        expect((await ended(tenure)).kind).toBe("deleted");
      },
    );
  }

  scenario.given({ kv: true })(
    "a write whose answer is lost fails as unknown and is applied once; a read is retried",
    async (scene) => {
      const [direct, { client, relay }] = await Promise.all([scene.connect(), scene.remote()]);
      const tenure = await client.lock(scene.name, LONG);
      const key = `${scene.name}-data`;
      relay.silence("responses");
      const writing = tenure.kv.put(key, "once").catch((error) => error);
      await until(() => direct.kv.get(key));
      const reading = client.kv.get(key);
      relay.reset();
      relay.restore();
      expect(await writing).toMatchObject({ name: "UnknownOutcomeError" });
      const entry = await reading;
      expect(entry).toMatchObject({ value: "once", modRevision: entry.createRevision });
      expect(tenure.held).toBe(true);
    },
  );

  scenario(
    "a wait that is given up during an outage leaves no key once the network is back",
    async (scene) => {
      const [direct, { client, relay }] = await Promise.all([scene.connect(), scene.remote()]);
      const holder = await direct.lock(scene.name, LONG);
      const stop = new AbortController();
      const waiting = client.lock(scene.name, { ...LONG, signal: stop.signal }).catch((reason) => reason);
      await scene.contending(direct, 2);
      relay.silence();
      stop.abort("enough");
      expect(await waiting).toBe("enough");
      relay.reset();
      relay.restore();
      await holder.release();
      await direct.lock(scene.name, LONG);
    },
  );
}
