// What only the Consul engine does, on any server that speaks Consul's API.

import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "vitest";
import { until } from "../../harness/until.js";
import { systemClock } from "../../src/base/clock.js";
import { createClient } from "../../src/client/client.js";
import { openConsul } from "../../src/client/engines/consul/engine.js";
import { openTransport } from "../../src/client/engines/consul/http.js";
import { Failure } from "../../src/client/engines/consul/transport.js";
import { callConsul } from "../support/consul.js";
import { collect, ended, LONG, queueUp, renewal, SHORT } from "./scene.js";

const LONGEST = { ttl: 60_000 };

export function consul(scenario) {
  scenario("a tenure has its own session, with no checks and a lock delay of its TTL", async (scene) => {
    const tenure = await (await scene.connectAsIs()).lock(scene.name, { ttl: 12_500 });
    const [entry] = await callConsul(scene.server, "GET", `kv/${scene.name}/.lock`);
    const [session] = await callConsul(scene.server, "GET", `session/info/${entry.Session}`);
    expect([entry.CreateIndex, entry.ModifyIndex].map(BigInt)).toEqual([tenure.token, tenure.token]);
    expect(session).toMatchObject({ LockDelay: 12.5e9, Behavior: "release" });
    expect(session.NodeChecks ?? []).toEqual([]);
    await tenure.release();
    expect(await callConsul(scene.server, "GET", `session/info/${entry.Session}`)).toEqual([]);
  });

  scenario("a clean hand-over pays no lock delay", async (scene) => {
    const client = await scene.connectAsIs();
    await (await client.lock(scene.name, LONGEST)).release();
    expect(await client.tryLock(scene.name, LONGEST)).toBeDefined();
  });

  scenario("tryLock does not wait for a lock delay, and wins once it is over", async (scene) => {
    const client = await scene.connect();
    const old = await client.lock(scene.name, LONG);
    await scene.driver.revoke(scene.server, old.key);
    expect((await ended(old)).kind).toBe("revoked");
    expect(await client.tryLock(scene.name)).toBeUndefined();
    expect(await client.election(scene.name).leader()).toBeUndefined();
    await sleep(20_000);
    expect((await until(() => client.tryLock(scene.name))).token).toBeGreaterThan(old.token);
  });

  scenario("an acquire whose answer is lost is won, with its own token", async (scene) => {
    const transport = await openTransport({});
    let lost = 0;
    const send = async (origin, request, signal) => {
      const response = await transport.send(origin, request, signal);
      if (request.body?.includes('"lock"') && lost++ === 0) throw new Failure("unanswered", "ECONNRESET");
      return response;
    };
    const settings = {
      ...{ origins: [scene.server.url], transport: { send, close: () => transport.close() } },
      ...{ clock: systemClock, random: Math.random, timeoutMs: 30_000, processName: "test", warn() {} },
    };
    await using client = createClient(await openConsul(settings), settings);
    const { id, token } = await client.lock(scene.name, LONGEST);
    expect(lost).toBeGreaterThan(1);
    expect(await client.election(scene.name).leader()).toMatchObject({ id, token });
  });

  scenario("a write to the key does not change the token that followers learn", async (scene) => {
    const [direct, { client, relay }] = await Promise.all([scene.connect(), scene.remote()]);
    const { key, token } = await client.lock(scene.name, LONG);
    relay.silence();
    await direct.kv.put(key, "written later");
    expect((await direct.election(scene.name).leader()).token).toBe(token);
    relay.restore();
  });

  scenario("other programs' holders have rising tokens that their writes do not change", async (scene) => {
    const client = await scene.connect();
    const put = (path, body) => callConsul(scene.server, "PUT", path, body);
    const key = `kv/${scene.name}/.lock`;
    const observed = collect(client.election(scene.name).observe());
    for (const writes of [
      ["acquire", "acquire"],
      ["acquire", "acquire", "put"],
    ]) {
      const { ID } = await put("session/create", { TTL: "60s" });
      for (const write of writes) {
        const value = String(observed.length);
        await put(write === "put" ? key : `${key}?acquire=${ID}`, value);
        await until(() => observed.at(-1)?.value === value);
      }
      expect(observed.at(-1).id).toBe(ID);
      await put(`${key}?release=${ID}`);
    }
    const [{ token }] = observed;
    expect(observed.map((holder) => holder.token - token)).toEqual([0n, 0n, 1n, 1n, 1n]);
    expect((await client.lock(scene.name)).token).toBeGreaterThan(token + 1n);
  });

  scenario("a holder outlives late answers to its blocking queries, and failed ones", async (scene) => {
    const { client, relay } = await scene.remote();
    const tenure = await client.lock(scene.name, LONG);
    await sleep(9000);
    relay.silence("responses");
    await sleep(4000);
    relay.restore();
    await renewal(tenure);
    relay.reset();
    await tenure.kv.get(scene.name);
    expect(tenure.held).toBe(true);
    await scene.remove(await scene.connect(), tenure.key);
    expect((await ended(tenure)).kind).toBe("deleted");
  });

  scenario("a waiter whose session ends is never told that it won", async (scene) => {
    const client = await scene.connect();
    const holder = await client.lock(scene.name, LONG);
    const waiter = await queueUp(client, scene.name, SHORT);
    const sessions = await callConsul(scene.server, "GET", "session/list");
    const { ID } = sessions.find(
      ({ Name, LockDelay }) => Name.endsWith(` ${holder.key}`) && LockDelay === 10e9,
    );
    await callConsul(scene.server, "PUT", `session/destroy/${ID}`);
    await holder.release();
    await expect(waiter.outcome).rejects.toMatchObject({ name: "CandidacyEndedError", kind: "revoked" });
  });

  scenario("transactions that race lose no update, and one delete of a key counts", async (scene) => {
    const { kv } = await scene.connect();
    const key = `${scene.name}/count`;
    await kv.put(key, "0");
    const swap = async (value) =>
      (await kv.transaction({ success: [{ get: key }, { put: key, value }] })).results[0].entry.value;
    const seen = await Promise.all(["1", "2", "3", "4", "5"].map(swap));
    expect([...seen, (await kv.get(key)).value].sort().join("")).toBe("012345");
    const deletes = await Promise.all([1, 2, 3].map(() => kv.delete(key)));
    expect(deletes.map(({ deleted }) => deleted).sort()).toEqual([0n, 0n, 1n]);
  });

  scenario("each step of a transaction sees those before it", async (scene) => {
    const { kv } = await scene.connect();
    const [a, b] = [`${scene.name}/a?#% é`, `${scene.name}/b`];
    const { revision } = await kv.put(a, "old");
    const all = { delete: `${scene.name}/`, prefix: true };
    const outcome = await kv.transaction({
      success: [{ get: a }, { put: b, value: "new" }, { get: b }, all, { get: a }, all],
    });
    expect(outcome.revision).toBeGreaterThan(revision);
    expect(outcome.results.map(({ entry, deleted }) => entry?.value ?? deleted)).toEqual([
      ...["old", undefined, "new"],
      ...[2n, undefined, 0n],
    ]);
  });

  scenario("what Consul cannot take is refused before anything is written", async (scene) => {
    const client = await scene.connect();
    for (const key of ["/a", "a//b", "a/../b", "a/.", "a\nb", Uint8Array.of(255)])
      await expect(client.kv.put(key, "")).rejects.toThrow("Consul cannot take the key");
    expect(() => client.election("jobs/")).toThrow("Consul cannot take the key");
    const success = Array.from({ length: 129 }, (_, index) => ({ put: `${scene.name}/${index}`, value: "" }));
    await expect(client.kv.transaction({ success })).rejects.toThrow("the limit is 128");
    expect((await client.kv.list(`${scene.name}/`)).entries).toEqual([]);
  });
}
