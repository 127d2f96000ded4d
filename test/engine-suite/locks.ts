import { expect } from "vitest";
import { LONG, queueUp, SHORT } from "./scene.js";

export function locks(scenario) {
  const queued = scenario.given({ fairQueue: true });

  queued("waiters are served in order, also within one client, with rising tokens", async (scene) => {
    const clients = await Promise.all([scene.connect(), scene.connect()]);
    let tenure = await clients[0].lock(scene.name, { ...LONG, id: "first", value: "here" });
    const waiters = [];
    for (let index = 0; index < 6; index++) waiters.push(await queueUp(clients[index % 2], scene.name));
    for (const { holder } of waiters)
      expect(holder).toEqual({ id: "first", value: "here", token: tenure.token });

    for (const [index, waiter] of waiters.entries()) {
      expect(waiters.filter((each) => each.tenure)).toHaveLength(index);
      await tenure.release();
      expect((await waiter.outcome).token).toBeGreaterThan(tenure.token);
      tenure = waiter.tenure;
    }
  });

  scenario("contenders never overlap, and their tokens rise", async (scene) => {
    const client = await scene.connect();
    const tenures = [];
    const hold = async () => {
      await using lock = await client.lock(scene.name, LONG);
      expect(tenures.filter(({ held, token }) => held || token >= lock.token)).toEqual([]);
      tenures.push(lock);
      expect((await client.election(scene.name).leader()).token).toBe(lock.token);
    };
    await Promise.all(Array.from({ length: 20 }, hold));
    expect(tenures).toHaveLength(20);
  });

  scenario("tryLock takes a free lock, and leaves no trace on a taken one", async (scene) => {
    const client = await scene.connect();
    const tries = await Promise.all([1, 2, 3].map(() => client.tryLock(scene.name, LONG)));
    const winners = tries.filter(Boolean);
    expect(await client.tryLock(scene.name)).toBeUndefined();
    expect(winners).toHaveLength(1);
    await scene.contending(client, 1);
    await winners[0].release();
    expect((await client.tryLock(scene.name, LONG)).held).toBe(true);
  });

  scenario("a waiter that gives up leaves the queue, and does not let the next one in", async (scene) => {
    const client = await scene.connect();
    const [stopHolder, stopWaiter] = [new AbortController(), new AbortController()];
    const holder = await client.lock(scene.name, { ...LONG, signal: stopHolder.signal });
    const quitter = await queueUp(client, scene.name, { ...LONG, signal: stopWaiter.signal });
    const patient = await queueUp(client, scene.name);
    stopHolder.abort();
    stopWaiter.abort("enough");
    await expect(quitter.outcome).rejects.toBe("enough");
    await scene.contending(client, 2);
    const last = await queueUp(client, scene.name);
    expect([holder.held, patient.tenure]).toEqual([true, undefined]);
    await holder.release();
    await Promise.race([patient.outcome, last.outcome]);
  });

  queued("a waiter whose lease lapses is never told that it won", async (scene) => {
    const [direct, { client, relay }] = await Promise.all([scene.connect(), scene.remote()]);
    const holder = await direct.lock(scene.name, LONG);
    const waiter = await queueUp(client, scene.name, SHORT);
    relay.silence("requests");
    await scene.contending(direct, 1);
    await holder.release();
    relay.restore();
    await expect(waiter.outcome).rejects.toMatchObject({ name: "CandidacyEndedError", kind: "expired" });
  });

  queued("a waiter that hears of the release before it hears of its own loss does not win", async (scene) => {
    const [direct, { client, relay }] = await Promise.all([scene.connect(), scene.remote()]);
    const holder = await direct.lock(scene.name, LONG);
    const waiter = await queueUp(client, scene.name);
    const [, key] = await scene.queue(direct);
    relay.silence("requests");
    await holder.release();
    await direct.kv.delete(key);
    relay.restore();
    await expect(waiter.outcome).rejects.toMatchObject({
      name: "CandidacyEndedError",
      kind: "deleted",
      key,
    });
  });

  scenario.given({ kv: true })(
    "neither nested names nor plain keys are contenders, however many there are",
    async (scene) => {
      const client = await scene.connect();
      const clutter = async (label) => {
        await Promise.all(
          ["a", "a/b", "1f"].map((nested) => client.lock(`${scene.name}/${nested}/${label}`, LONG)),
        );
        await client.lock(`${scene.name}/${label}`, LONG);
        for (let batch = 0; batch < 6; batch++) {
          const keys = Array.from({ length: 60 }, (_, index) => `${scene.name}/${label}${batch}${index}`);
          await client.kv.transaction({ success: keys.map((put) => ({ put, value: "" })) });
        }
      };
      await clutter("a");
      expect(await client.election(scene.name).leader()).toBeUndefined();
      const holder = await client.lock(scene.name, LONG);
      await clutter("b");
      const waiter = await queueUp(client, scene.name);
      expect(waiter.holder.token).toBe(holder.token);
      await holder.release();
      await waiter.outcome;
    },
  );
}
