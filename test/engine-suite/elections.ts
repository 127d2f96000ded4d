import { expect } from "vitest";
import { until } from "../../harness/until.js";
import { campaign, collect, ended, LONG, queueUp, SHORT } from "./scene.js";

export function elections(scenario) {
  const queued = scenario.given({ fairQueue: true });

  scenario("one candidate leads, the other follows, and resigning swaps them", async (scene) => {
    const client = await scene.connect();
    const a = campaign(client, scene.name, { ...LONG, id: "a", value: "10.0.0.7:80" });
    const first = await a.tenure();
    const b = campaign(client, scene.name, { ...LONG, id: "b" });
    await until(() => b.followed[0]);
    await scene.contending(client, 2);
    const holder = { id: "a", value: "10.0.0.7:80", token: first.token };
    expect(b.followed).toMatchObject([holder]);
    expect(await b.election.leader()).toEqual(holder);

    await a.election.resign();
    const second = await b.tenure();
    await until(() => a.followed[0]);
    expect([first.held, first.signal.reason.kind, b.followed[0].signal.aborted]).toEqual([
      false,
      "released",
      true,
    ]);
    expect(second.token).toBeGreaterThan(first.token);
    expect(a.followed).toMatchObject([{ id: "b", token: second.token }]);
    expect([...a.errors, ...b.errors]).toEqual([]);
  });

  scenario("a leader that loses its lease and wins again gets a new tenure", async (scene) => {
    const [direct, { client, relay }] = await Promise.all([scene.connect(), scene.remote()]);
    const observed = collect(direct.election(scene.name).observe());
    const leader = campaign(client, scene.name, { ...SHORT, id: "same" });
    const old = await leader.tenure();
    await until(() => observed[0]);
    relay.silence();
    await scene.contending(direct, 0);
    relay.restore();

    const renewed = await leader.tenure(1);
    expect(renewed.token).toBeGreaterThan(old.token);
    if (client.capabilities.fairQueue) expect(renewed.key).not.toBe(old.key);
    await scene.use(client, renewed);
    await expect(old.kv.put(`${scene.name}-data`, "old")).rejects.toBe(old.signal.reason);
    expect(old.signal.reason).toMatchObject({
      kind: "expired",
      tenureName: scene.name,
      key: old.key,
      token: old.token,
    });
    expect(old.signal.reason.message).toContain(`tenure ${old.token} of ${scene.name} (key ${old.key})`);
    await until(() => observed[1]);
    expect(observed.map(({ token }) => token)).toEqual([old.token, renewed.token]);
    expect(leader.followed).toEqual([]);
  });

  scenario(
    "an observer that missed a change of tenure under one id is told of the new one",
    async (scene) => {
      const [direct, { client, relay }] = await Promise.all([scene.connect(), scene.remote()]);
      const leader = campaign(direct, scene.name, { ...LONG, id: "same" });
      const old = await leader.tenure();
      const observed = collect(client.election(scene.name).observe());
      await until(() => observed[0]);
      relay.silence();
      await leader.election.resign();
      const renewed = await leader.tenure(1);
      relay.reset();
      relay.restore();
      await until(() => observed[1]);
      expect(observed).toMatchObject([old, renewed].map(({ token }) => ({ id: "same", token })));
    },
  );

  queued("a follower is called again for a new tenure under the same id", async (scene) => {
    const client = await scene.connect();
    const old = await client.lock(scene.name, { ...LONG, id: "same" });
    const next = await queueUp(client, scene.name, { ...LONG, id: "same" });
    const { followed } = campaign(client, scene.name);
    await until(() => followed[0]);
    await old.release();
    await until(() => followed[1]);
    expect(followed.map(({ token, signal }) => [token, signal.aborted])).toEqual([
      [old.token, true],
      [(await next.outcome).token, false],
    ]);
  });

  queued("a restarted leader waits behind its stale key, without following it", async (scene) => {
    const client = await crashLeader(scene);
    const [stale] = await scene.queue(client);
    const restarted = campaign(client, scene.name, { ...LONG, id: "restarting" });
    await scene.contending(client, 2);
    const other = campaign(client, scene.name);
    await until(() => other.followed[0]);
    expect(restarted.tenures).toEqual([]);
    await scene.driver.revoke(scene.server, stale);
    await restarted.tenure();
    expect(restarted.followed).toEqual([]);
  });

  scenario.given({ fairQueue: false })(
    "only a restarted leader that opts in clears its key",
    async (scene) => {
      const client = await crashLeader(scene);
      const stale = await client.election(scene.name).leader();
      expect(await client.tryLock(scene.name, { id: "restarting" })).toBeUndefined();
      expect(await client.tryLock(scene.name, { id: "other", replaceStale: true })).toBeUndefined();
      const tenure = await client.tryLock(scene.name, { id: "restarting", replaceStale: true });
      expect(tenure.token).toBeGreaterThan(stale.token);
    },
  );

  queued("a restarted leader that opts in clears its stale key, and nobody else's", async (scene) => {
    const client = await crashLeader(scene);
    const other = campaign(client, scene.name, { ...LONG, id: "other" });
    await scene.contending(client, 2);
    const restarted = campaign(client, scene.name, { ...LONG, id: "restarting", replaceStale: true });
    await other.tenure();
    await until(() => restarted.followed[0]);
    expect(restarted.followed).toMatchObject([{ id: "other" }]);
    await other.election.resign();
    await restarted.tenure();
  });

  scenario.given({ kv: true })(
    "the next leader starts only after the last one's cleanup has saved its state",
    async (scene) => {
      const client = await scene.connect();
      const stop = new AbortController();
      const key = `${scene.name}-state`;
      const first = {};
      const run = client.election(scene.name, LONG).run({
        signal: stop.signal,
        async leader(tenure) {
          first.tenure = tenure;
          tenure.defer(() => tenure.kv.put(`${key}/deferred`, ""));
          await ended(tenure);
          for (let step = 0; step < 5; step++) await tenure.kv.put(`${key}/callback`, `${step}`);
        },
      });
      await until(() => first.tenure);
      const next = client.lock(scene.name, LONG).then((tenure) => tenure.kv.list(key));
      await scene.contending(client, 2);
      stop.abort();
      await run;
      expect((await next).entries).toMatchObject([{ value: "4" }, { value: "" }]);
    },
  );

  scenario("observe reports vacancies on request, and ends with its signal", async (scene) => {
    const client = await scene.connect();
    const stop = new AbortController();
    const observed = collect(client.election(scene.name).observe({ vacancies: true, signal: stop.signal }));
    await until(() => observed.length === 1);
    const lock = await client.lock(scene.name, { ...LONG, id: "a" });
    await until(() => observed.length === 2);
    await lock.release();
    await until(() => observed.length === 3);
    stop.abort();
    expect(await observed.done).toBeUndefined();
    expect(observed).toEqual([undefined, { id: "a", value: "", token: lock.token }, undefined]);
  });

  scenario("close resigns what is held, and the process then exits by itself", async (scene) => {
    const { child, line, exited } = await scene.spawn("busy");
    expect(await line()).toBe("holding");
    child.stdin.end();
    expect(await exited).toEqual([0, null]);
    const client = await scene.connect();
    for (const name of [scene.name, `${scene.name}-lock`]) expect(await client.tryLock(name)).toBeDefined();
  });

  scenario("a process exits by itself after close even when its network is silent", async (scene) => {
    const relay = await scene.relay();
    const { child, line, exited } = await scene.spawn("busy", relay.url);
    expect(await line()).toBe("holding");
    relay.silence();
    child.stdin.end();
    expect(await exited).toEqual([0, null]);
  });
}

async function crashLeader(scene) {
  const { child, line, exited } = await scene.spawn("busy");
  expect(await line()).toBe("holding");
  child.kill("SIGKILL");
  await exited;
  return scene.connect();
}
