import { expect, test } from "vitest";
import { simulate } from "../script.js";
import { beginPut, CONSECUTIVE, every, logged, track } from "./scenario.fixture.js";

// Were the applied index ever stored apart from its effects, some crash would skip or repeat an entry.
// Each put makes a key of its own, so the revision counts the entries that took effect.
test("power lost at each disk operation of a snapshot skips no entry and repeats none", async () => {
  const settings = { ...CONSECUTIVE, snapshotAfterBytes: 300, segmentBytes: 512 };
  for (let operations = 1; operations <= 60; operations++) {
    await simulate({ members: 1, seed: operations, settings }, async (world) => {
      const [machine] = world.machines;
      const writes = [];
      const stop = every(world, 10, () => writes.push(track(beginPut(machine, `k${writes.length}`, "v"))));
      const crashAt = machine.disk.operations + operations;
      await world.until(() => machine.disk.operations >= crashAt);
      stop();
      if (operations === 60) expect(logged(world, "saved a snapshot")).not.toEqual([]);
      machine.powerLoss();
      machine.start();

      const kept = [];
      for (const [index, { outcome }] of writes.entries()) {
        if (await world.get(`k${index}`)) kept.push(index);
        else expect(outcome).toBe("pending");
      }
      expect(kept).toEqual([...kept.keys()]);
      expect(machine.member.state.revision).toBe(BigInt(1 + kept.length));
    });
  }
});

// A lone member is its own quorum, so nothing but its own fsync stands between a put and its answer.
test("a put survives a loss of power at the instant of its acknowledgement", () =>
  simulate({ members: 1 }, async (world) => {
    const [machine] = world.machines;
    machine.disk.syncLatencyMs = 50;
    for (let count = 0; count < 10; count++) {
      await world.put("k", `${count}`);
      machine.powerLoss();
      machine.start();
      expect(await world.get("k")).toBe(`${count}`);
    }
  }));

// After a failed fsync the kernel may have dropped the pages, and the next fsync then reports success.
test.each([1, 3])("one failed fsync halts the leader of %i, and what follows is not lost", (members) =>
  simulate({ members }, async (world) => {
    await world.put("before", "v");
    const leader = await world.leader();
    leader.disk.syncFailureChance = 1;
    const { operations } = leader.disk;
    const writes = [track(beginPut(leader, "during", "v"))];
    await world.until(() => leader.disk.operations === operations + 2);
    leader.disk.syncFailureChance = 0;
    writes.push(track(beginPut(leader, "next", "v")));
    await world.until(() => leader.run === undefined, 100);
    expect(leader.haltedBy).toMatchObject({ kind: "io", message: expect.stringContaining("EIO") });
    expect(writes.map(({ outcome }) => outcome)).toEqual(["stopped", "stopped"]);

    leader.start();
    await world.put("after", "v");
    for (const machine of world.machines) machine.powerLoss();
    for (const machine of world.machines) machine.start();
    expect([await world.get("before"), await world.get("after")]).toEqual(["v", "v"]);
  }),
);

// A vote that may not be on disk could be cast again.
test("a member that cannot sync its vote halts without casting it", () =>
  simulate({}, async (world) => {
    const leader = await world.leader();
    const [broken] = world.others(leader);
    broken.disk.syncFailureChance = 1;
    leader.crash();
    await world.advance(5000);
    expect(broken.haltedBy).toMatchObject({ kind: "io" });
    expect(logged(world, "leads")).toHaveLength(1);
  }));
