import { expect, test } from "vitest";
import { simulate } from "../script.js";
import { add, change, haltOf, install, join } from "./membership.fixture.js";

const levelOf = (world) => world.membership.configuration.featureLevel;
const tooOld = ({ name, release }) => expect.stringContaining(`${name} runs Tenure ${release.version}`);

async function upgradeAll(world) {
  for (const machine of world.machines) await install(world, machine, 2);
}

// In etcd, old and new members disagreed on what an expiry meant, and their keys drifted apart.
test("leases expire alike through a rolling upgrade, and the level rises with the last member", () =>
  simulate({ featureLevel: 1 }, async (world) => {
    const levels = [];
    for (const machine of world.machines) {
      await world.put(machine.name, "v", { lease: await world.grant(2) });
      await install(world, machine, 2);
      await world.advance(2000);
      for (const via of world.machines) expect(await world.get(machine.name, { via })).toBeUndefined();
      levels.push(world.machines.map(({ member }) => member.featureLevel).join());
    }
    expect(levels).toEqual(["1,1,1", "1,1,1", "2,2,2"]);
  }));

// A member without a vote applies every entry too, and one that is down will when it returns.
test("an old non-voter holds the level back even while it is down, until it is removed", () =>
  simulate({ featureLevel: 1 }, async (world) => {
    const voters = [...world.machines];
    const old = await join(world, { nonVoter: true });
    old.crash();
    for (const voter of voters) await install(world, voter, 2);
    expect(levelOf(world)).toBe(1);
    await change(world, "remove", old);
    expect(levelOf(world)).toBe(2);
  }));

// The upgrade of one member must be safe to take back, and must then be forgotten.
test("a member may go back to its old release until the level has risen", () =>
  simulate({ featureLevel: 1 }, async (world) => {
    const [first, ...rest] = world.machines;
    await install(world, first, 2);
    await install(world, first, 1);
    for (const machine of rest) await install(world, machine, 2);
    expect(levelOf(world)).toBe(1);
  }));

// Entries of the higher level may be in the log already.
test("the level never falls: a downgraded member halts, even alone, and serves again once upgraded", () =>
  simulate({ featureLevel: 1 }, async (world) => {
    await upgradeAll(world);
    await world.put("k", "v");
    const [downgraded] = world.others(await world.leader());
    await world.stop(downgraded);
    downgraded.upgrade(1);
    world.isolate(downgraded);
    downgraded.start();
    expect(await haltOf(world, downgraded)).toMatchObject({ kind: "too-old", message: tooOld(downgraded) });
    world.heal();
    await install(world, downgraded, 2);
    expect(await world.get("k", { via: downgraded })).toBe("v");
    expect(levelOf(world)).toBe(2);
  }));

// Its own log does not show the rise, so the others must tell it.
test("a member that was downgraded while the level rose is turned away", () =>
  simulate({ featureLevel: 1 }, async (world) => {
    const [away, ...rest] = world.machines;
    const last = await join(world, { nonVoter: true });
    for (const machine of [away, ...rest]) await install(world, machine, 2);
    await world.stop(away);
    away.upgrade(1);
    await install(world, last, 2);
    away.start();
    expect(await haltOf(world, away)).toMatchObject({ kind: "too-old", message: tooOld(away) });
    expect((await world.leader()).member.status().warnings).toContainEqual(tooOld(away));
    expect(levelOf(world)).toBe(2);
  }));

// Taking it in would either lower the level or leave a member that cannot read the log.
test.each([
  ["joins", async (world) => Object.assign(world.addMachine(), { entry: "wait" })],
  ["was added", (world) => add(world, "voter")],
])("a newcomer that %s with too old a release is refused by name and version", (_, prepare) =>
  simulate({ featureLevel: 1 }, async (world) => {
    await upgradeAll(world);
    const newcomer = await prepare(world);
    newcomer.start();
    expect(await haltOf(world, newcomer)).toMatchObject({ message: tooOld(newcomer) });
    expect(newcomer.formed).toBe(false);
    expect(levelOf(world)).toBe(2);
  }),
);
