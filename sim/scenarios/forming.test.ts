import { expect, test } from "vitest";
import { SimulatedDisk } from "../disk.js";
import { simulate } from "../script.js";
import { haltOf } from "./membership.fixture.js";
import { logged } from "./scenario.fixture.js";

// Each founder's directory must be known before any vote, or a wiped one could pass for a late one.
test("a cluster does not form until all its founders are there, and says whom it waits for", () =>
  simulate({ members: 0 }, async (world) => {
    const [a, b, c] = world.addFounders(3);
    a.start();
    b.start();
    await world.advance(10_000);
    for (const { member } of [a, b]) {
      expect(member.status()).toMatchObject({
        term: 0,
        problems: [expect.stringContaining(`waiting for c at ${c.peerUrl}`)],
      });
    }
    await expect(world.put("k", "v", { via: a })).rejects.toMatchObject({ reason: "no-leader" });
    c.start();
    await world.converge(1000);
    expect(new Set(world.machines.map(({ member }) => member.clusterId)).size).toBe(1);
  }));

// Forming takes two writes on each founder, and the others may be before, between or past theirs.
test("a cluster forms whenever one founder loses power along the way", async () => {
  for (let operations = 1; operations <= 40; operations++) {
    await simulate({ members: 0, seed: operations }, async (world) => {
      const [a] = world.addFounders(3);
      for (const machine of world.machines) machine.start();
      await world.until(() => a.disk.operations >= operations);
      a.powerLoss();
      a.start();
      await world.converge(5000);
      expect(logged(world, "turned")).toEqual([]);
    });
  }
});

// Those who heard it before and after the change store lists of different levels.
test("a cluster forms when one founder goes back a release after the others have heard it", () =>
  simulate({ members: 0 }, async (world) => {
    const [a, ...others] = world.addFounders(3);
    const mend = world.cutOneWay(others, a);
    for (const machine of world.machines) machine.start();
    await world.until(() => others.every(({ run }) => run?.member.clusterId));
    a.upgrade(1);
    a.restart();
    mend();
    await world.converge(5000);
    expect(world.machines.map(({ member }) => member.featureLevel)).toEqual([1, 1, 1]);
  }));

test("a founder that goes back a release after all have stored the list halts before it takes part", () =>
  simulate({ members: 0 }, async (world) => {
    const [a, ...others] = world.addFounders(3);
    const stored = ({ run }) => run?.member.clusterId;
    world.peerLinks.filters.add((_from, to) => to !== a || !stored(a) || a.release.featureLevel === 1);
    for (const machine of world.machines) machine.start();
    await world.until(() => others.every(({ formed }) => formed));
    expect(a.formed).toBe(false);
    a.upgrade(1);
    a.restart();
    expect(await haltOf(world, a)).toMatchObject({ kind: "too-old" });
    expect(a.lastRun.member.term).toBe(0);
  }));

// It has forgotten its votes and its entries, so counting it could lose an acknowledged write.
test("a founder whose directory was wiped halts with the cause, and makes no quorum", () =>
  simulate({}, async (world) => {
    const [a, b, wiped] = world.machines;
    world.halts.expected = (machine) => machine === wiped;
    b.crash();
    wiped.crash();
    wiped.disk = new SimulatedDisk(world.dice.fork());
    wiped.start();
    await world.advance(3000);
    expect(wiped.haltedBy).toMatchObject({ kind: "rejected", message: expect.stringContaining("wiped") });
    expect(a.member.status()).toMatchObject({ leader: 0n, warnings: [expect.stringContaining("wiped")] });
  }));
