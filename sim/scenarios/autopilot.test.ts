import { expect, test } from "vitest";
import { simulate } from "../script.js";
import { addLearner, handOver, idOf, join, roleOf, rolesOf } from "./membership.fixture.js";
import { logged } from "./scenario.fixture.js";

const eager = { deadAfterMs: 3000 };
const untilRemoved = (world, machine) => world.until(() => roleOf(world, machine) === undefined, 5000);
const survey = async (world) => world.settle((await world.leader()).member.survey());

// A member that comes and goes would take the quorum with it.
test.each([
  ["is cut off", (world, machine) => world.isolate(machine), (world) => world.heal()],
  ["answers but stores nothing", (_, { disk }) => disk.hang(), (_, { disk }) => disk.resume()],
])("a joined learner that %s for a while must then be caught up for a whole 10 s", (_, harm, mend) =>
  simulate({}, async (world) => {
    const learner = await join(world);
    await world.advance(7000);
    harm(world, learner);
    await world.put("k", "v");
    await world.advance(1500);
    mend(world, learner);
    expect(await world.until(() => roleOf(world, learner) === "voter", 10_500)).toBeGreaterThanOrEqual(
      10_000,
    );
    expect(logged(world, "autopilot promotes")).toMatchObject([
      { text: expect.stringContaining("caughtUpForMs=") },
    ]);
  }),
);

// Programs written for etcd promote their learners themselves, and fail if that has been done.
test("a member that was added as a learner waits for its operator", () =>
  simulate({ settings: { stableAfterMs: 500 } }, async (world) => {
    const added = await addLearner(world);
    const joined = await join(world);
    await world.advance(4000);
    expect(rolesOf(world, [added, joined])).toEqual(["learner", "voter"]);
  }));

// Each removal looks harmless, and the operator who counted on three is left with one.
test("five voters that stop one by one shrink to three, and the last is removed only once replaced", () =>
  simulate({ members: 5, settings: { ...eager, stableAfterMs: 500 } }, async (world) => {
    const [first, second, third] = world.others(await world.leader());
    for (const machine of [first, second]) {
      await world.stop(machine);
      await untilRemoved(world, machine);
    }
    await world.stop(third);
    await world.advance(2 * eager.deadAfterMs);
    expect(roleOf(world, third)).toBe("voter");
    expect(logged(world, "autopilot keeps a silent voter")).toHaveLength(1);
    expect(await survey(world)).toMatchObject({ tolerance: 0 });

    const replacement = await join(world);
    await untilRemoved(world, third);
    expect(roleOf(world, replacement)).toBe("voter");
    expect(await survey(world)).toMatchObject({ tolerance: 1 });
  }));

// A member pruned during its reboot comes back without a vote, and the next reboot ends the quorum.
test("a rolling reboot costs no vote, and the next member is safe to stop only once the last is back", () =>
  simulate({ members: 4 }, async (world) => {
    const safeToStop = async (machine) => (await survey(world)).members.get(idOf(machine)).safeToStop;
    const { version } = world.membership.configuration;
    for (const machine of world.machines) {
      expect(await safeToStop(machine)).toBe(true);
      machine.powerLoss();
      expect(await safeToStop(world.others(machine)[0])).toBe(false);
      await world.advance(machine.name === "a" ? 30_000 : 1000);
      await world.start(machine);
      await world.converge();
    }
    expect(world.membership.configuration.version).toBe(version);
  }));

// The fault may have been in the last leader's link, or in this one's when it last led.
test("silence from before a leader's term does not count", () =>
  simulate({ members: 4, settings: eager }, async (world) => {
    const first = await world.leader();
    const [silent, second] = world.others(first);
    silent.crash();
    for (const successor of [second, first]) {
      await world.advance(eager.deadAfterMs - 500);
      await handOver(world, successor);
    }
    expect(await untilRemoved(world, silent)).toBeGreaterThan(eager.deadAfterMs - 100);
    expect(logged(world, "autopilot removes")).toMatchObject([
      { who: first.name, text: expect.stringContaining("silentMs=") },
    ]);
  }));

// When a host freezes all its guests, the leader wakes in the same term and has heard from nobody for long.
test("silence while the leader was paused does not count", () =>
  simulate({ members: 4, settings: eager }, async (world) => {
    const leader = await world.leader();
    const { term } = leader.member;
    const [late] = world.others(leader);
    for (const machine of world.machines) machine.pause();
    await world.advance(10 * eager.deadAfterMs);
    for (const machine of world.others(late)) machine.resume();
    expect(await untilRemoved(world, late)).toBeGreaterThan(eager.deadAfterMs - 200);
    expect(leader.member.status()).toMatchObject({ role: "leader", term });
  }));

// Its log does not move for longer than the limit, and removing it would only make it start again.
test("a member that is taking a slow snapshot is not removed", () =>
  simulate({ members: 4, settings: { ...eager, logKeptBytes: 4096 } }, async (world) => {
    const [slow] = world.others(await world.leader());
    slow.crash();
    for (let count = 0; count < 24; count++) await world.put(`large/${count}`, "x".repeat(64 * 1024));
    await world.advance(1200);
    slow.start();
    await world.until(() => logged(world, "sending a snapshot").length > 0);
    slow.disk.latencyMs = 1200;
    const tookMs = await world.until(() => logged(world, "caught up from a snapshot").length > 0);
    expect(tookMs).toBeGreaterThan(eager.deadAfterMs + 1000);
    slow.disk.latencyMs = 0;
    await world.converge();
    expect(roleOf(world, slow)).toBe("voter");
  }));

// A limit of 0 could as well be read as "at once".
test("with removal turned off, a silent member stays", () =>
  simulate({ members: 4, settings: { deadAfterMs: 0 } }, async (world) => {
    const [silent] = world.others(await world.leader());
    silent.crash();
    await world.advance(3000);
    expect(roleOf(world, silent)).toBe("voter");
  }));
