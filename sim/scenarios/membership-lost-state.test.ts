import { expect, test } from "vitest";
import { simulate } from "../script.js";
import { change, haltOf, idOf, join, roleOf } from "./membership.fixture.js";

const advice = ({ name }) => expect.stringMatching(`tenure member remove ${name}.*--join`);

// Its name and address are a voter's, but it has forgotten that voter's promises.
test.each(["found", "ask", "wait"])(
  "a wiped member that is started to %s halts with advice, and the advice works",
  (entry) =>
    simulate({ settings: { stableAfterMs: 200 } }, async (world) => {
      const [wiped] = world.others(await world.leader());
      const former = { lastRun: wiped.lastRun };
      await world.put("k", "v");
      wiped.wipe();
      wiped.entry = entry;
      wiped.start();
      expect(await haltOf(world, wiped)).toMatchObject({ kind: "rejected", message: advice(wiped) });

      await change(world, "remove", former);
      wiped.wipe();
      await join(world, {}, wiped);
      await world.until(() => roleOf(world, wiped) === "voter");
      expect(idOf(wiped)).not.toBe(idOf(former));
      expect(await world.get("k", { via: wiped })).toBe("v");
    }),
);

// Its vote would elect the one member that never had the write.
test("a write that two of three have survives one of them being wiped while the other is down", () =>
  simulate({}, async (world) => {
    const leader = await world.leader();
    const [wiped, behind] = world.others(leader);
    world.isolate(behind);
    await world.put("k", "acknowledged");
    leader.powerLoss();
    wiped.wipe();
    world.heal();
    wiped.start();
    for (let restarts = 0; restarts < 3; restarts++) {
      expect(await haltOf(world, wiped)).toMatchObject({ kind: "rejected", message: advice(wiped) });
      await world.advance(1500);
      expect(world.currentLeader).toBeUndefined();
      wiped.start();
    }
    leader.start();
    expect(await world.get("k", { via: behind })).toBe("acknowledged");
  }));

// The copy is the same incarnation, so only the leader, which remembers what it acknowledged, can tell.
test("an old copy of a directory is found out and never starts again, and the latest one still does", () =>
  simulate({}, async (world) => {
    const [restored] = world.others(await world.leader());
    const [latest, old] = [restored.disk, restored.disk.copy(world.dice.fork())];
    await world.put("k", "v");
    await world.converge();
    await world.stop(restored);
    restored.disk = old;
    restored.start();
    expect(await haltOf(world, restored)).toMatchObject({ kind: "lost", message: advice(restored) });

    world.isolate(restored);
    restored.start();
    expect(await haltOf(world, restored)).toMatchObject({ kind: "lost" });
    await world.advance(100);

    world.heal();
    restored.disk = latest;
    await world.start(restored);
    expect(await world.get("k", { via: restored })).toBe("v");
  }));
