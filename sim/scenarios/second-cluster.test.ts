import { expect, test } from "vitest";
import { MOVE_WAIT_MS } from "../../src/member/peers/runs.js";
import { simulate } from "../script.js";
import { change, haltOf, idOf, join, roleOf } from "./membership.fixture.js";
import { restore, save } from "./restore.fixture.js";
import { beginPut, every, logged, track } from "./scenario.fixture.js";

const settings = { stableAfterMs: 200 };

/** A lone member that two others have joined, and that is then wiped. */
async function growAndWipe(world) {
  const [first] = world.machines;
  const others = [await join(world), await join(world)];
  await world.until(() => others.every((machine) => roleOf(world, machine) === "voter"));
  await world.put("k", "v");
  const former = { lastRun: first.lastRun };
  first.wipe();
  await world.leader(others);
  return { first, former };
}

test("a wiped first member remembers its cluster after that has removed it, and can then join it", () =>
  simulate({ members: 1, settings }, async (world) => {
    const { first, former } = await growAndWipe(world);
    first.start();
    expect((await haltOf(world, first)).message).toContain("tenure member remove a");
    await change(world, "remove", former);
    await world.advance(1000);
    first.start();
    expect((await haltOf(world, first)).message).toMatch(/founds no cluster.*wiped or replaced/);

    await join(world, {}, first);
    expect(await world.get("k", { via: first })).toBe("v");
    first.entry = "found";
    first.restart();
    await world.converge();
    expect(first.haltedBy).toBeUndefined();
  }));

test("a wiped first member that others can reach founds nothing, however long they are silent", () =>
  simulate({ members: 1, settings }, async (world) => {
    const { first } = await growAndWipe(world);
    first.reachable = true;
    const mend = world.isolate(first);
    first.start();
    await world.advance(60_000);
    expect(first.formed).toBe(false);
    expect(first.member.status().problems).toEqual([expect.stringContaining("tenure init")]);
    mend();
    expect((await haltOf(world, first)).message).toContain("wiped or replaced");
  }));

test("a lone member that others can reach founds a cluster when asked, and needs no asking after a restart", () =>
  simulate({ members: 0 }, async (world) => {
    const [a] = world.addFounders(1);
    a.reachable = true;
    await world.start(a);
    await world.advance(5000);
    expect([a.formed, a.member.init()]).toEqual([false, true]);
    await world.put("k", "v");
    a.restart();
    expect(await world.get("k")).toBe("v");
  }));

test("a member that lacks the list of the founders who count on it does not found alone", () =>
  simulate({ members: 0 }, async (world) => {
    const [a, b, c] = world.addFounders(3);
    const list = a.initialCluster;
    a.initialCluster = [];
    for (const machine of [b, c, a]) machine.start();
    await world.advance(5000);
    expect(a.formed).toBe(false);
    a.initialCluster = list;
    a.restart();
    await world.converge();
  }));

test.each(["after", "before"])(
  "a founder whose restore never began stops for good, started %s the others",
  (when) =>
    simulate({}, async (world) => {
      const [a, b, c] = world.machines;
      const backup = await save(world, a);
      for (const machine of [b, c]) await restore(world, machine, backup);
      a.wipe();
      a.initialCluster = [];
      await world.advance(100);
      if (when === "before") a.start();
      await world.advance(1000);
      for (const machine of [b, c, a]) machine.start();
      expect((await haltOf(world, a)).message).toContain("restore the same backup");
      for (const machine of [b, c]) machine.crash();
      await world.advance(100);
      a.start();
      expect((await haltOf(world, a)).message).toContain("restore the same backup");
    }),
);

/** Starts a copy of a machine's directory at another address. */
function startCopy(world, original, disk = original.disk.copy(world.dice.fork())) {
  const copy = Object.assign(world.addMachine(), { disk, memberName: original.memberName });
  copy.start();
  return copy;
}

test.each(["leader", "follower"])(
  "a running copy of the %s is refused for good, and nothing else changes",
  (role) =>
    simulate({}, async (world) => {
      world.expectLoss();
      const leader = await world.leader();
      const original = role === "leader" ? leader : world.others(leader)[0];
      const before = { members: leader.member.members(), term: leader.member.term };
      const writes = [];
      const stop = every(world, 20, () => writes.push(track(beginPut(original, "k", "v"))));
      await world.advance(100);
      const copy = startCopy(world, original);
      expect((await haltOf(world, copy)).message).toMatch(/already running.*has a copy/);
      await world.advance(2 * MOVE_WAIT_MS);
      stop();
      await world.advance(100);
      expect(new Set(writes.map(({ outcome }) => outcome))).toEqual(new Set(["done"]));
      expect({ members: leader.member.members(), term: leader.member.term }).toEqual(before);
      expect(logged(world, "has a copy").some(({ text }) => !text.startsWith("halts"))).toBe(true);

      original.crash();
      copy.start();
      expect((await haltOf(world, copy)).message).toContain("has a copy");
    }),
);

test("a running copy of a lone member is refused by the original before it leads, and a moved one goes on", () =>
  simulate({ members: 1 }, async (world) => {
    const [original] = world.machines;
    await world.put("k", "v");
    expect((await haltOf(world, startCopy(world, original))).message).toContain("has a copy");
    expect(logged(world, "leads")).toHaveLength(1);
    original.move("elsewhere");
    original.start();
    expect(await world.get("k")).toBe("v");
  }));

test("when a lone member's copy has served while the original was frozen, the original's tokens pass the copy's", () =>
  simulate({ members: 1 }, async (world) => {
    world.expectLoss();
    const [original] = world.machines;
    original.pause();
    const copy = startCopy(world, original);
    expect(await world.until(() => copy.run?.member.raft.leadership)).toBeGreaterThan(MOVE_WAIT_MS - 100);
    const revision = await world.put("k", "v", { via: copy });
    await world.advance(10);
    original.resume();
    expect((await haltOf(world, copy)).message).toContain("has a copy");
    expect(await world.put("k", "v", { via: original })).toBeGreaterThan(revision);
  }));

test.each([false, true])(
  "a copy from before the cluster grew is stopped, and tokens pass its own (reachable: %s)",
  (reachable) =>
    simulate({ members: 1, settings }, async (world) => {
      const [a] = world.machines;
      const disk = a.disk.copy(world.dice.fork());
      const { first } = await growAndWipe(world);
      world.expectLoss();
      const mend = reachable ? () => {} : world.isolate(first);
      Object.assign(first, { disk, reachable }).start();
      await world.until(() => first.run !== undefined);
      const revision = reachable ? 0n : await world.put("k", "forked", { via: first });
      mend();
      expect((await haltOf(world, first)).message).toContain("only voter");
      // One that others can reach listens first, and so never leads.
      expect(first.lastRun.member.term > 1).toBe(!reachable);
      await world.advance(10);
      expect(await world.get("k")).toBe("v");
      expect(await world.put("k", "v")).toBeGreaterThan(revision);
      first.start();
      expect((await haltOf(world, first)).message).toContain("only voter");
    }),
);

test("founders that were all wiped stop for good once the leader of the cluster that they grew reaches them", () =>
  simulate({ members: 2, settings }, async (world) => {
    const founders = [...world.machines];
    const rest = [await join(world), await join(world), await join(world)];
    await world.until(() => rest.every((machine) => roleOf(world, machine) === "voter"));
    await world.put("k", "v");
    world.expectLoss();
    world.halts.expected = (machine) => founders.includes(machine);
    const mend = world.cut(founders, rest);
    for (const machine of founders) machine.wipe();
    await world.advance(100);
    for (const machine of founders) machine.start();
    await world.leader(founders);
    await world.leader(rest);
    mend();
    for (const machine of founders)
      expect((await haltOf(world, machine)).message).toContain("wiped or replaced");
    expect(await world.get("k")).toBe("v");
  }));

test("an old copy that starts while the original is frozen is stopped, and the original goes on", () =>
  simulate({}, async (world) => {
    world.expectLoss();
    const leader = await world.leader();
    const [original] = world.others(leader);
    const disk = original.disk.copy(world.dice.fork());
    await world.put("k", "v");
    await world.converge();
    original.pause();
    const copy = startCopy(world, original, disk);
    expect((await haltOf(world, copy)).message).toContain("old copy");
    await world.advance(500);
    original.resume();
    await world.advance(2 * MOVE_WAIT_MS);
    await world.put("k", "later", { via: original });
    expect(leader.member.members().find(({ id }) => id === idOf(original)).peerUrls).toEqual([
      original.peerUrl,
    ]);
  }));

test("a restart in place is believed at once", () =>
  simulate({}, async (world) => {
    const [follower] = world.others(await world.leader());
    follower.restart();
    await world.until(() => follower.run !== undefined);
    await world.settle(beginPut(follower, "k", "v"), 200);
  }));
