import { expect, test } from "vitest";
import { simulate } from "./script.js";

test.each([1, 3, 5])("a cluster of %i keeps a write through a loss of power everywhere", (members) =>
  simulate({ members }, async (world) => {
    await world.put("k", "v");
    for (const machine of world.machines) machine.powerLoss();
    for (const machine of world.machines) machine.start();
    expect(await world.get("k")).toBe("v");
  }),
);

test("peers notice a killed leader at once, and one without power only by its silence", () =>
  simulate({}, async (world) => {
    const killed = await world.leader();
    killed.crash();
    expect(await world.until(() => world.currentLeader !== undefined)).toBeLessThan(100);
    killed.start();
    await world.converge();
    (await world.leader()).powerLoss();
    expect(await world.until(() => world.currentLeader !== undefined)).toBeGreaterThan(500);
  }));

test("a client keeps its lock through a clean stop of the leader, and loses it when cut off", () =>
  simulate({}, async (world) => {
    const [one, two] = [await world.connect("one"), await world.connect("two")];
    const first = await world.settle(one.client.lock("job", { ttl: 3000 }));
    const waiting = two.client.lock("job", { ttl: 3000 });
    await world.stop(await world.leader());
    await world.advance(10_000);
    expect(first.held).toBe(true);
    world.isolate(one);
    const second = await world.settle(waiting);
    expect([first.held, second.held]).toEqual([false, true]);
  }));
