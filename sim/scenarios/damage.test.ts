import { expect, test } from "vitest";
import { NO_MAJORITY_AFTER_MS } from "../../src/member/disk/catch-up.js";
import { simulate } from "../script.js";
import { flip } from "./divergence.fixture.js";
import { haltOf } from "./membership.fixture.js";
import { beginPut, every, hold, logged, track } from "./scenario.fixture.js";

const settings = { snapshotAfterBytes: 300, scrubIntervalMs: 1000, repairBackoffMs: 5000 };

const namesOn = ({ disk }, prefix) => [...disk.contents().keys()].filter((name) => name.startsWith(prefix));
const harm = (machine, prefix) => machine.disk.flipByte(namesOn(machine, prefix)[0], 30);
const reportOf = ({ member }) => member.status().disk;

async function fill(world) {
  for (let count = 0; count < 10; count++) await world.put(`k${count}`, "v");
  await world.advance(600);
}

const CASES = ["log", "snapshot", "manifest"].flatMap((file) => [
  [file, "leader"],
  [file, "follower"],
]);

test.each(CASES)("a damaged %s on a stopped %s is repaired from the others", (file, role) =>
  simulate({ settings }, async (world) => {
    await fill(world);
    const leader = await world.leader();
    const machine = role === "leader" ? leader : world.others(leader)[0];
    machine.crash();
    harm(machine, file);
    await world.start(machine);
    expect(machine.member.status().problems[0]).toContain(`damaged (/${machine.name}/${file}`);
    await world.until(() => reportOf(machine).result === "sound", 3000);
    expect([namesOn(machine, "aside"), namesOn(machine, "evidence").length]).toEqual([[], 1]);

    // It counts again: without it, the one that is left could do nothing.
    world.others(machine)[0].crash();
    await world.put("after", "v");
    expect(await world.get("k0", { via: machine })).toBe("v");
  }),
);

test.each(["log", "snapshot", "manifest", "identity", "vote"])(
  "a lone member repairs its %s from memory, and takes writes meanwhile",
  (file) =>
    simulate({ members: 1, settings }, async (world) => {
      const [machine] = world.machines;
      await fill(world);
      harm(machine, file);
      await world.until(() => reportOf(machine).result === "damaged", 1100);
      const writes = [];
      const stop = every(world, 1, () => writes.push(track(beginPut(machine, "during", "v"))));
      await world.until(() => reportOf(machine).result === "sound", 500);
      stop();
      await world.put("after", "v");
      expect(new Set(writes.map(({ outcome }) => outcome))).toEqual(new Set(["done"]));
      expect(logged(world, "repaired a damaged file")).toHaveLength(1);
      machine.powerLoss();
      machine.start();
      expect([await world.get("k0"), await world.get("after")]).toEqual(["v", "v"]);
    }),
);

// Its vote would elect the one member that never had the write.
test("two of three have a write, one of those is damaged and the other is down: all wait, with an alarm", () =>
  simulate({}, async (world) => {
    const leader = await world.leader();
    const [damaged, behind] = world.others(leader);
    world.isolate(behind);
    await world.put("k", "acknowledged");
    await world.stop(damaged);
    leader.powerLoss();
    harm(damaged, "log");
    const files = [...damaged.disk.contents()].filter(([name]) => name.startsWith("log"));
    world.heal();
    for (let starts = 0; starts < 2; starts++) {
      damaged.powerLoss();
      damaged.start();
      await world.advance(NO_MAJORITY_AFTER_MS + 500);
      expect([world.currentLeader, reportOf(damaged).alarm]).toEqual([undefined, "no-majority"]);
      expect(damaged.member.status().problems.join()).toContain("tenure snapshot restore");
    }
    for (const [name, bytes] of files) expect(damaged.disk.contents().get(`aside-${name}`)).toEqual(bytes);

    leader.start();
    await world.until(() => !damaged.member.withdrawn);
    expect(await world.get("k", { via: damaged })).toBe("acknowledged");
    await world.until(() => reportOf(damaged).alarm === null, 100);
  }));

test("a lone member refuses a damaged directory, changes nothing and names the way out", () =>
  simulate({ members: 1 }, async (world) => {
    const [machine] = world.machines;
    await world.stop(machine);
    harm(machine, "log");
    const files = machine.disk.contents();
    machine.start();
    const message = expect.stringContaining("tenure snapshot restore");
    expect(await haltOf(world, machine)).toMatchObject({ kind: "damaged", message });
    expect(machine.disk.contents()).toEqual(files);
  }));

test("repeated repairs back off and raise an alarm", () =>
  simulate({ members: 1, settings }, async (world) => {
    const [machine] = world.machines;
    const waitsSeconds = [];
    for (let count = 1; count <= 3; count++) {
      expect(reportOf(machine).alarm).toBeNull();
      harm(machine, "vote");
      const waitMs = await world.until(() => logged(world, "repaired a damaged file").length === count);
      waitsSeconds.push(Math.round(waitMs / 5000) * 5);
    }
    expect([waitsSeconds, reportOf(machine).alarm]).toEqual([[0, 5, 10], "repeated-repair"]);
  }));

test("files that cannot be read are never reported as sound", () =>
  simulate({ members: 1, settings }, async (world) => {
    const [machine] = world.machines;
    machine.disk.outOfDescriptors = true;
    await world.until(() => reportOf(machine).result === "could-not-check", 1100);
    expect(machine.member.status().warnings.join()).toMatch(/could not check the data directory.*EMFILE/);
    machine.disk.outOfDescriptors = false;
    await world.until(() => reportOf(machine).result === "sound");
  }));

// etcd reused the temporary file that a killed defragmentation had left, and deleted records came back.
test("what a member killed during a snapshot left behind brings no deleted lease back", () =>
  simulate({ members: 1, settings }, async (world) => {
    const [machine] = world.machines;
    const lease = await world.grant(600);
    await world.put("leased", "v", { lease });
    const stop = every(world, 10, () => track(beginPut(machine, "k", "v")));
    const isPartial = ([name, bytes]) => name.startsWith("partial") && Buffer.from(bytes).includes("leased");
    await world.until(() => [...machine.disk.contents()].some(isPartial));
    stop();
    machine.crash();
    const [leftover] = [...machine.disk.contents()].find(isPartial);
    await world.start(machine);
    expect(namesOn(machine, "partial")).not.toContain(leftover);

    await world.revoke(lease);
    const saved = logged(world, "saved a snapshot").length;
    while (logged(world, "saved a snapshot").length < saved + 2) await fill(world);
    machine.restart();
    expect([await world.get("leased"), machine.member.state.lease(lease)]).toEqual([undefined, undefined]);
  }));

test("a quarantined member makes no repair from its memory, and the majority's state mends its files", () =>
  simulate({ settings: { scrubIntervalMs: 1000 } }, async (world) => {
    await fill(world);
    const [machine] = world.others(await world.leader());
    const held = hold(world, ({ kind }) => kind === "snapshotChunk");
    flip(world, machine, "k0");
    await world.until(() => machine.member.withdrawn);
    harm(machine, "log");
    await world.advance(4000);
    expect([reportOf(machine).result, namesOn(machine, "snapshot")]).toEqual(["damaged", []]);
    held.release();
    await world.until(() => !machine.member.withdrawn && reportOf(machine).result === "sound");
    machine.crash();
    await world.start(machine);
    expect(await world.get("k0", { via: machine })).toBe("v");
  }));

test("a repair from memory keeps a bounded log, and ends although the writes outrun it", () =>
  simulate(
    { members: 1, settings: { scrubIntervalMs: 1000, segmentBytes: 500, logPinnedBytes: 1000 } },
    async (world) => {
      const [machine] = world.machines;
      await fill(world);
      harm(machine, "log");
      // A state this large takes two syncs to save, in which the log moves on.
      for (let count = 0; count < 5; count++) await world.put(`big${count}`, "v".repeat(2 ** 20));
      machine.disk.syncLatencyMs = 20;
      const stop = every(world, 5, () => track(beginPut(machine, "during", "v".repeat(1000))));
      await world.until(() => logged(world, "repaired a damaged file").length > 0);
      stop();
      // A snapshot for which the log was written anew has a count after its index.
      expect(namesOn(machine, "snapshot").join()).toMatch(/^snapshot-\d+$/);
      await world.until(() => reportOf(machine).result === "sound");
      machine.restart();
      expect(await world.get("k0")).toBe("v");
    },
  ));
