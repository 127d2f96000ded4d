import { expect, test } from "vitest";
import { simulate } from "../script.js";
import { begin, consulIn } from "./consul.fixture.js";
import { handOver, install } from "./membership.fixture.js";
import { beginPut, logged, watchAll } from "./scenario.fixture.js";

const YEAR_MS = 365 * 86_400_000;
const byClock = ({ clock }) => BigInt(clock.wallMs()) * 1000n;
const copyOf = (world, { disk }) => disk.copy(world.dice.fork());

/** Replaces the disks after a short outage. Time must pass before the members have opened. */
async function replaceDisks(world, disks) {
  world.expectLoss();
  for (const [at, machine] of world.machines.entries()) {
    machine.wipe();
    machine.disk = disks?.[at] ?? machine.disk;
  }
  await world.advance(100);
  for (const machine of world.machines) machine.start();
}

test.each([
  [1, "wiped"],
  [3, "wiped"],
  [1, "put back from copies"],
  [3, "put back from copies"],
])("tokens and Consul's index rise when the disks of %i are %s, again and again", (members, how) =>
  simulate({ members }, async (world) => {
    const { ask, ok } = consulIn(world);
    const copies = world.machines.map((machine) => copyOf(world, machine));
    let last = { token: 0n, index: 0 };
    for (let round = 0; round < 3; round++) {
      const { client } = await world.connect(`holder${round}`);
      const { token } = await world.settle(client.lock("job"));
      await ok("PUT kv/k", "v");
      const index = Number((await ask("GET kv/k")).index);
      expect([token > last.token, index > last.index]).toEqual([true, true]);
      last = { token, index };
      await replaceDisks(world, how === "wiped" ? undefined : copies.map((disk) => copyOf(world, { disk })));
      await world.leader();
    }
  }),
);

test("a watch or a blocking query that has seen a lost write is told at once, and one that has not goes on", () =>
  simulate({ members: 1 }, async (world) => {
    const [a] = world.machines;
    const { ask, ok } = consulIn(world);
    await ok("PUT kv/k", "kept");
    const kept = { revision: await world.put("k", "kept"), index: (await ask("GET kv/k")).index };
    const copy = copyOf(world, a);
    await ok("PUT kv/k", "lost");
    const lost = { revision: await world.put("k", "lost"), index: (await ask("GET kv/k")).index };

    await replaceDisks(world, [copy]);
    a.disk.syncLatencyMs = 50;
    await world.until(() => a.run !== undefined);
    // Before the jump, when what was lost still looks like the future, and after it.
    const open = () =>
      [kept, lost].map(({ revision, index }) => ({
        watch: watchAll(a, {}, revision + 1n),
        query: begin(world, a, `GET kv/k?stale&index=${index}`),
      }));
    const early = open();
    expect(a.member.state.revision).toBeLessThan(lost.revision);
    await world.advance(1000);
    const late = open();
    const next = await world.put("k", "next");
    await world.advance(10);
    for (const [fair, misled] of [early, late]) {
      expect(fair.watch).toMatchObject({ revisions: [Number(next)], compactRevision: 0n });
      expect(misled.watch).toMatchObject({ revisions: [], compactRevision: next - 1n });
      expect([fair.query.reply, misled.query.reply?.json[0].Value]).toEqual([undefined, btoa("kept")]);
    }
  }));

test("a watch from revision 1 sees all of a new cluster's history, across changes of leader", () =>
  simulate({}, async (world) => {
    const revisions = [await world.put("k", "1")];
    await handOver(world, world.others(await world.leader())[0]);
    revisions.push(await world.put("k", "2"));
    const watch = watchAll(await world.leader(), {}, 1n);
    await world.advance(10);
    expect(revisions[1] - revisions[0]).toBeGreaterThan(1n);
    expect(watch).toMatchObject({ revisions: revisions.map(Number), compactRevision: 0n });
  }));

test.each([50, -50, 5000])("a leader whose clock is %i years off jumps by the others' clocks", (years) =>
  simulate({}, async (world) => {
    const leader = await world.leader();
    const [wrong] = world.others(leader);
    wrong.clock.jumpWall(years * YEAR_MS);
    await world.advance(1000);
    await handOver(world, wrong);
    expect(Math.abs(Number((await world.put("k", "v")) - byClock(leader)))).toBeLessThan(100_000);
  }),
);

test.each([-50, 5000])("a lone member whose clock is %i years off jumps only once it is set right", (years) =>
  simulate({ members: 1 }, async (world) => {
    const [a] = world.machines;
    const revision = await world.put("k", "v");
    a.restart();
    a.clock.jumpWall(years * YEAR_MS);
    expect(await world.put("k", "v")).toBe(revision + 1n);
    expect(logged(world, "Set the clocks")).not.toEqual([]);
    a.clock.jumpWall(-years * YEAR_MS);
    await world.advance(100);
    expect(byClock(a) - (await world.put("k", "v"))).toBeLessThan(200_000n);
  }),
);

test("a revision that a fast clock has moved ahead is warned of", () =>
  simulate({ members: 1 }, async (world) => {
    const [a] = world.machines;
    a.clock.jumpWall(YEAR_MS);
    await world.advance(100);
    a.restart();
    await world.put("k", "v");
    expect(logged(world, "is ahead of the clock")).not.toEqual([]);
  }));

test.each([0, 1, 2])(
  "founders begin at the right time though the clock of number %i is an hour slow",
  (slow) =>
    simulate({ members: 0 }, async (world) => {
      const founders = world.addFounders(3);
      for (const machine of founders) machine.start();
      founders[slow].clock.jumpWall(-3_600_000);
      await world.advance(1000);
      expect(byClock(founders[(slow + 1) % 3]) - (await world.put("k", "v"))).toBeLessThan(1_100_000n);
    }),
);

test("--initial-revision counts from there with no jump, whatever the flags of later leaders", () =>
  simulate({ settings: { initialRevision: 500 } }, async (world) => {
    expect(await world.put("k", "v")).toBe(501n);
    for (const machine of world.machines) {
      machine.settings = { ...machine.settings, initialRevision: undefined };
      machine.restart();
    }
    expect(await world.put("k", "v")).toBe(502n);
  }));

test("an upgraded cluster jumps once its last member is upgraded", () =>
  simulate({ featureLevel: 1 }, async (world) => {
    const revisions = [];
    for (const machine of world.machines) {
      revisions.push(await world.put("k", "v"));
      await install(world, machine, 2);
    }
    expect(revisions).toEqual([2n, 3n, 4n]);
    expect(await world.put("k", "v")).toBeGreaterThan(10n ** 15n);
  }));

test("a lone member that is put back from a copy of level 1 takes no write before it has jumped", () =>
  simulate({ members: 1, featureLevel: 1 }, async (world) => {
    const [a] = world.machines;
    const copy = copyOf(world, a);
    await install(world, a, 2);
    const before = await world.put("k", "v");
    await replaceDisks(world, [copy]);
    a.disk.syncLatencyMs = 20;
    await world.until(() => a.run !== undefined);
    expect((await world.settle(beginPut(a, "k", "v"))).header.revision).toBeGreaterThan(before);
  }));
