import { create, fromBinary, toBinary } from "@bufbuild/protobuf";
import { describe, expect, test } from "vitest";
import { decodeFrame } from "../../src/member/peers/codec.js";
import { AlarmType, KV, Maintenance } from "../../src/protocol/generated/etcd_pb.js";
import { alter, flipped, misapply } from "../corruption.js";
import { simulate } from "../script.js";
import {
  alarmsAt,
  awaitsOperator,
  catchUpBySnapshot,
  evidenceOf,
  flip,
  integrityOf,
  repaired,
  saveSnapshot,
  trust,
} from "./divergence.fixture.js";
import { ask, change, join } from "./membership.fixture.js";
import { beginPut, every, hold, logged, track, watchAll } from "./scenario.fixture.js";

const OFTEN = { scrubIntervalMs: 1000, logKeptBytes: 2048 };
const WITHDRAWN = { message: expect.stringContaining("until it is repaired") };

async function call(world, { run }, rpc, request = {}) {
  const method = run.service.get(`/${rpc.parent.typeName}/${rpc.name}`);
  const reply = await world.settle(method.call(toBinary(rpc.input, create(rpc.input, request)), {}));
  return fromBinary(rpc.output, reply());
}

const holdRepairs = (world) => hold(world, ({ kind }) => kind === "snapshotChunk");

// In etcd all three showed one Raft index and two revisions for an hour, and no log said which command or keys.
test.each(["skips", "doubles"])(
  "incident B: a leader that %s an entry is caught, repaired and explained",
  (how) =>
    simulate({}, async (world) => {
      const leader = await world.leader();
      const [follower] = world.others(leader);
      const writes = [];
      const stop = every(world, 20, () => writes.push(track(beginPut(follower, "busy", "x"))));
      const isScheduler = ({ value }) => `${Buffer.from(value.key ?? [])}` === "scheduler";
      misapply(world, leader.run, how, isScheduler);
      await world.put("scheduler", "secret-holder", { via: follower });
      await world.until(() => leader.member.withdrawn, 1000);
      await repaired(world, leader, 1, 2000);
      stop();
      await world.advance(500);

      expect(await world.leader()).not.toBe(leader);
      expect(writes.filter(({ outcome }) => outcome !== "done")).toEqual([]);
      expect(await world.get("scheduler", { via: leader })).toBe("secret-holder");
      expect(world.machines.map((each) => integrityOf(each).repairs).sort()).toEqual([0, 0, 1]);
      expect(integrityOf(leader)).toMatchObject({ digest: { result: "agreed" }, alarms: [] });

      const [report] = evidenceOf(world, leader, "report");
      expect(report).toMatchObject({ check: "digest", operation: "put", keys: ["scheduler"] });
      expect(isScheduler(world.ledger.at(report.firstDifferingIndex).operation)).toBe(true);
      expect(atob(report.command.put.value)).toBe("secret-holder");
      expect(evidenceOf(world, leader, "differences")).toContainEqual(
        expect.objectContaining({ part: "key", key: "scheduler" }),
      );
      const kept = evidenceOf(world, leader, "state").find(({ key }) => key === "scheduler");
      expect(kept?.version).toBe(how === "skips" ? undefined : 2);
      expect(logged(world, "what differed")[0].text).toContain("scheduler");
      expect(world.timeline.format()).not.toMatch(
        new RegExp(`secret-holder|${btoa("secret-holder").slice(0, 16)}`),
      );
    }),
);

describe("the scrub", () => {
  test("finds a changed bit on the leader, and names the key", () =>
    simulate({ settings: OFTEN }, async (world) => {
      await world.put("k", "right");
      const leader = await world.leader();
      flip(world, leader, "k");
      await repaired(world, leader, 1, 3000);
      await world.advance(200);
      expect(await world.get("k", { via: leader })).toBe("right");
      expect(evidenceOf(world, leader, "report")[0].cause).toBe("the state changed by itself");
      const [first] = evidenceOf(world, leader, "differences");
      expect(first).toMatchObject({ key: "k", own: { value: "sight" }, majority: { value: "right" } });
    }));

  test("finds a changed bit in the list of members", () =>
    simulate({ settings: OFTEN }, async (world) => {
      const [follower] = world.others(await world.leader());
      const { id, raft } = follower.member;
      await world.advance(500);
      const own = () => raft.membership.configuration.members.find((each) => each.id === id);
      alter(world, follower.run, own(), { name: flipped(follower.name, 0, 4) }, "its name");
      await repaired(world, follower);
      expect(own().name).toBe(follower.name);
    }));

  test("checks and repairs a non-voter, whose word does not count", () =>
    simulate({ settings: OFTEN }, async (world) => {
      const voters = [...world.machines];
      const nonVoter = await join(world, { nonVoter: true });
      await world.put("k", "right");
      await world.converge();
      flip(world, nonVoter, "k");
      await repaired(world, nonVoter);

      const leader = await world.leader();
      const [wrong, down] = voters.filter((each) => each !== leader);
      down.crash();
      flip(world, wrong, "k");
      await saveSnapshot(world, wrong);
      await awaitsOperator(world, [leader, wrong, nonVoter]);
      await world.advance(2000);
      expect(integrityOf(wrong).quarantined).toBe(false);
      expect(await trust(world, nonVoter.name)).toMatchObject({ status: 409, kind: "not-voter" });
      await world.start(down);
      await repaired(world, wrong);
      await world.until(() => world.machines.every((each) => alarmsAt(each).length === 0));
    }));

  test("refuses a repair that went wrong after it was vouched for", () =>
    simulate({ settings: OFTEN }, async (world) => {
      await world.put("k", "right");
      await world.converge();
      const [follower] = world.others(await world.leader());
      const spoil = (_from, _to, frame) => {
        const at =
          decodeFrame(frame).body.case === "snapshotChunk" ? Buffer.from(frame).indexOf("right") : -1;
        if (at >= 0) frame[at] ^= 2;
        return true;
      };
      world.peerLinks.filters.add(spoil);
      flip(world, follower, "k");
      await world.until(() => logged(world, "not what the majority vouched for").length > 0);
      expect(follower.member.withdrawn).toBe(true);
      world.peerLinks.filters.delete(spoil);
      await repaired(world, follower);
    }));
});

test("a member that skips its own event is caught and repaired", () =>
  simulate({}, async (world) => {
    const leader = await world.leader();
    const [successor] = world.others(leader);
    await world.advance(500);
    misapply(world, successor.run, "skips", (operation) => operation.case === "event");
    await world.settle(leader.member.moveLeader(successor.member.id));
    await world.until(() => successor.member.withdrawn, 2000);
    await repaired(world, successor);
  }));

describe("a quarantined member", () => {
  test("serves no client, also after a loss of power, but stores and votes", () =>
    simulate({ settings: { ...OFTEN, snapshotAfterBytes: 1 } }, async (world) => {
      const leader = await world.leader();
      const [wrong, third] = world.others(leader);
      const watch = watchAll(wrong);
      holdRepairs(world);
      misapply(world, wrong.run, "skips");
      await world.put("k", "v");
      await world.until(() => wrong.member.withdrawn);
      expect(watch.error).toMatchObject(WITHDRAWN);
      await world.advance(500);

      // Cut off, it can learn nothing from the others.
      const mend = world.isolate(wrong);
      wrong.powerLoss();
      await world.start(wrong);
      const stale = { key: Buffer.from("k"), serializable: true };
      await expect(call(world, wrong, KV.method.range, stale)).rejects.toMatchObject(WITHDRAWN);
      expect(() => watchAll(wrong)).toThrow("until it is repaired");
      await expect(world.put("k", "w", { via: wrong })).rejects.toMatchObject({ reason: "withdrawn" });
      expect((await call(world, wrong, Maintenance.method.status)).errors).toEqual([
        expect.stringContaining("quarantined"),
        `memberID:${wrong.member.id} alarm:CORRUPT `,
      ]);

      // Only it has the last write, so it must lead for the third to get that.
      mend();
      const mendThird = world.isolate(third);
      await world.put("last", "write", { via: leader });
      leader.crash();
      mendThird();
      await world.until(() => third.member.raft.leadership?.committedInTerm);
      expect(await world.get("last", { via: third })).toBe("write");
      expect((await world.settle(third.member.survey())).tolerance).toBe(-1);
    }));

  test("is repaired later each time, with an alarm that an operator can disarm", () =>
    simulate({ settings: OFTEN }, async (world) => {
      const leader = await world.leader();
      const [wrong] = world.others(leader);
      const goWrong = async () => {
        misapply(world, wrong.run, "doubles");
        await world.put("k", "v");
        await world.until(() => wrong.member.withdrawn);
      };
      const waitsMs = [];
      for (const count of [1, 2, 3]) {
        await goWrong();
        waitsMs.push(await repaired(world, wrong, count, 20_000));
      }
      expect(waitsMs.map((waitMs) => Math.floor(waitMs / 5000))).toEqual([0, 1, 2]);

      await world.advance(100);
      wrong.restart();
      await world.converge();
      await world.advance(500);
      const alarm = { memberID: wrong.member.id, alarm: AlarmType.CORRUPT };
      expect((await call(world, leader, Maintenance.method.alarm)).alarms).toMatchObject([alarm]);
      expect(
        (await call(world, leader, Maintenance.method.alarm, { ...alarm, action: 2 })).alarms,
      ).toHaveLength(1);
      expect((await call(world, leader, Maintenance.method.alarm)).alarms).toEqual([]);
      await goWrong();
      await repaired(world, wrong, 1, 2000);
    }));
});

describe("a corrupt leader that sends a snapshot before the next scrub", () => {
  const settings = { logKeptBytes: 2048 };

  async function spread(world, { inFiles = true } = {}) {
    await world.put("k", "right");
    const leader = await world.leader();
    const [copy, healthy] = world.others(leader);
    await catchUpBySnapshot(world, copy, async () => {
      flip(world, leader, "k");
      if (inFiles) await saveSnapshot(world, leader);
    });
    expect(await world.get("k", { via: copy, stale: true })).toBe("sight");
    return { leader, copy, healthy };
  }

  test("is outvoted with its copy by three others", () =>
    simulate({ members: 5, settings }, async (world) => {
      const { leader, copy } = await spread(world);
      await repaired(world, leader);
      await repaired(world, copy);
    }));

  test("puts itself right from its own files, and then outvotes its copy", () =>
    simulate({ settings }, async (world) => {
      const { leader, copy } = await spread(world, { inFiles: false });
      await repaired(world, leader);
      await repaired(world, copy);
      for (const via of world.machines) expect(await world.get("k", { via })).toBe("right");
    }));

  test("does not outvote one healthy member, even once the copy restarts, and the operator chooses", () =>
    simulate({ settings }, async (world) => {
      const { leader, copy, healthy } = await spread(world);
      copy.powerLoss();
      await world.start(copy);
      await world.advance(5000);
      for (const each of world.machines) {
        expect(integrityOf(each)).toMatchObject({ quarantined: false, scrub: { result: "no-majority" } });
        expect(each.member.status().problems.join()).toContain("tenure repair --trust");
      }
      await expect(world.put("k", "w")).rejects.toMatchObject({ reason: "withdrawn" });

      expect(await trust(world, "z")).toMatchObject({ status: 409, kind: "not-found" });
      expect(await trust(world, healthy.name, healthy)).toMatchObject({ status: 503, kind: "not-leader" });
      const { differing } = await trust(world, healthy.name);
      expect(differing).toEqual([leader.name, copy.name].sort());
      await repaired(world, leader);
      await repaired(world, copy);
      for (const via of world.machines) expect(await world.get("k", { via })).toBe("right");
      await world.until(() => world.machines.every((each) => alarmsAt(each).length === 0));
      expect(await trust(world, healthy.name)).toMatchObject({ status: 409, kind: "no-divergence" });
    }));

  async function outrun(world) {
    const { leader, healthy } = await spread(world);
    await world.until(() => integrityOf(healthy).scrub?.result === "no-majority");
    await world.advance(100);
    healthy.crash();
    // As a member of an earlier release forwards them, which goes on serving.
    const value = create(KV.method.put.input, { key: Buffer.from("filler"), value: Buffer.alloc(1024) });
    for (let count = 0; count < 8; count++)
      await world.settle(leader.member.inbox.parts.proposals.add({ case: "put", value }));
    await world.advance(1500);
    await world.start(healthy);
    await world.advance(3000);
    expect(alarmsAt(leader)).toEqual(["no-majority"]);
    return world.get("k", { via: healthy, stale: true });
  }

  test("keeps its log for the healthy member, so as not to overwrite it while they dispute", () =>
    simulate({ settings }, async (world) => expect(await outrun(world)).toBe("right")));

  test("does not end the alarm by overwriting the healthy member, once its log has reached the bound", () =>
    simulate({ settings: { ...settings, logPinnedBytes: 2048 } }, async (world) => {
      expect(await outrun(world)).toBe("sight");
      expect(logged(world, "in place of its own")).toHaveLength(1);
    }));

  test("an old choice does not decide a later dispute", () =>
    simulate({ settings }, async (world) => {
      const { leader, copy, healthy } = await spread(world);
      await awaitsOperator(world, world.machines);
      const repairs = hold(world, ({ to, kind }) => to === copy && kind === "snapshotChunk");
      await trust(world, healthy.name);
      await repaired(world, leader);
      expect(copy.member.withdrawn).toBe(true);
      copy.crash();
      repairs.release();
      flip(world, healthy, "k");
      await saveSnapshot(world, healthy);
      await world.until(() => alarmsAt(leader).includes("no-majority"));
      await world.start(copy);
      await world.advance(5000);
      expect(await world.get("k", { via: leader, stale: true })).toBe("right");
      expect(alarmsAt(leader)).toContain("no-majority");
    }));

  test("a healthy copy is a second opinion again within moments", () =>
    simulate({ settings }, async (world) => {
      const [copy] = world.others(await world.leader());
      await catchUpBySnapshot(world, copy);
      await world.until(() => !integrityOf(copy).copy, 1000);
    }));
});

test("a quarantined leader grants no change of members", () =>
  simulate({}, async (world) => {
    const leader = await world.leader();
    const [follower, third] = world.others(leader);
    await world.advance(500);
    const takeOvers = hold(world, ({ kind }) => kind === "takeOver");
    misapply(world, leader.run, "skips");
    await world.put("k", "v", { via: follower });
    await world.until(() => leader.member.withdrawn);
    const { version } = world.membership.configuration;
    expect(await ask(world, "demote", third, follower)).toMatchObject({ status: 503 });
    expect(world.membership.configuration.version).toBe(version);
    takeOvers.release();
  }));

test("one of two voters that differ can be removed once the operator has chosen", () =>
  simulate({ members: 2, settings: OFTEN }, async (world) => {
    await world.put("k", "right");
    await world.converge();
    const leader = await world.leader();
    const [wrong] = world.others(leader);
    flip(world, wrong, "k");
    await saveSnapshot(world, wrong);
    await awaitsOperator(world, world.machines);
    expect(await ask(world, "remove", wrong)).toMatchObject({ status: 503 });
    holdRepairs(world);
    await trust(world, leader.name);
    await world.until(() => !leader.member.withdrawn);
    await world.advance(200);
    world.halts.expected = (machine) => machine === wrong;
    await change(world, "remove", wrong);
    await world.until(() => alarmsAt(leader).length === 0 && wrong.run === undefined, 3000);
  }));

test("a repair begins though the deciding voter scrubs far more slowly than the leader", () =>
  simulate({ settings: { ...OFTEN, scrubSliceBytes: 1 } }, async (world) => {
    for (let count = 0; count < 10; count++) await world.put(`k${count}`, "right");
    await world.converge();
    const leader = await world.leader();
    const [wrong, slow] = world.others(leader);
    for (const [{ clock }, sliceMs] of [
      [leader, 100],
      [slow, 1000],
    ]) {
      const after = clock.after.bind(clock);
      clock.after = (delayMs, callback) => after(delayMs === 1 ? sliceMs : delayMs, callback);
    }
    flip(world, wrong, "k0");
    await repaired(world, wrong);
  }));

test("the operator cannot overrule a majority", () =>
  simulate({}, async (world) => {
    const [wrong] = world.others(await world.leader());
    const repairs = holdRepairs(world);
    misapply(world, wrong.run, "skips");
    await world.put("k", "v");
    await world.until(() => wrong.member.withdrawn);
    await world.advance(300);
    expect(await trust(world, wrong.name)).toMatchObject({ status: 409, kind: "majority" });
    repairs.release();
    await repaired(world, wrong);
  }));

// etcd asked its peers about a revision that they did not have, compared nothing, and logged a pass.
test("a member that restarts diverged is compared at its index, and no comparison is no pass", () =>
  simulate({ settings: { snapshotAfterBytes: 1 } }, async (world) => {
    const leader = await world.leader();
    const [wrong, third] = world.others(leader);
    third.crash();
    misapply(world, wrong.run, "skips");
    const savedCount = logged(world, "saved a snapshot").length;
    for (let count = 0; count < 5; count++) await world.put("k", "x".repeat(1024));
    await world.advance(500);
    expect(logged(world, "saved a snapshot").slice(savedCount)).toContainEqual(
      expect.objectContaining({ who: wrong.name }),
    );
    const mend = world.isolate(wrong);
    wrong.restart();
    await world.advance(4000);
    expect(wrong.member.state.revision).toBeLessThan(leader.member.state.revision);
    expect(integrityOf(wrong)).toMatchObject({ digest: null, scrub: null });
    expect(integrityOf(leader).digest.result).toBe("could-not-compare");

    mend();
    await world.until(() => integrityOf(wrong).digest?.result === "no-majority");
    await world.start(third);
    await world.until(() => wrong.member.withdrawn, 2000);
    await repaired(world, wrong);
  }));

test("a member that missed a scrub, or is alone, could not compare", async () => {
  await simulate({ settings: { scrubIntervalMs: 3000 } }, async (world) => {
    const leader = await world.leader();
    const [late] = world.others(leader);
    await world.until(() => integrityOf(late).scrub?.result === "agreed");
    await world.put("k", "v");
    await world.put("k", "w");
    await world.stop(late);
    await world.start(late);
    await world.until(() => integrityOf(late).scrub !== null);
    expect(integrityOf(late).scrub.result).toBe("could-not-compare");
    expect(late.member.status().warnings).toEqual([expect.stringContaining("could not compare")]);
  });
  await simulate({ members: 1 }, async (world) => {
    await world.advance(500);
    expect(world.machines[0].member.status()).toMatchObject({
      integrity: { digest: { result: "could-not-compare" } },
      warnings: [],
    });
  });
});

test("a full store shows as NOSPACE until there is room, whatever is disarmed", () =>
  simulate({ members: 1, settings: { quotaBytes: 100 } }, async (world) => {
    const [only] = world.machines;
    await world.put("k", "v");
    const alarm = { memberID: only.member.id, alarm: AlarmType.NOSPACE };
    expect((await call(world, only, Maintenance.method.alarm, { ...alarm, action: 2 })).alarms).toEqual([]);
    expect((await call(world, only, Maintenance.method.alarm)).alarms).toMatchObject([alarm]);
    await call(world, only, KV.method.deleteRange, { key: Buffer.from("k") });
    expect((await call(world, only, Maintenance.method.alarm)).alarms).toEqual([]);
  }));
