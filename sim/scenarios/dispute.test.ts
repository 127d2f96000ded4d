// Voters that differ with no majority, and a lone voter from which another member differs.
import { describe, expect, test } from "vitest";
import { clusterView } from "../../src/api/ui/cluster.js";
import { deferred } from "../../src/base/deferred.js";
import { KV, Maintenance } from "../../src/protocol/generated/etcd_pb.js";
import { INSPECT_HEADER } from "../../src/protocol/inspect.js";
import { alter, flipped, misapply } from "../corruption.js";
import { wrap } from "../observer.js";
import { simulate } from "../script.js";
import { callsIn, DENIED, key, NO_USER } from "./auth.fixture.js";
import { consulIn } from "./consul.fixture.js";
import {
  alarmsAt,
  awaitsOperator,
  evidenceOf,
  flip,
  integrityOf,
  repaired,
  saveSnapshot,
  trust,
} from "./divergence.fixture.js";
import { join, rolesOf } from "./membership.fixture.js";
import { restoreAll, save } from "./restore.fixture.js";
import { hold, logged, watchAll } from "./scenario.fixture.js";

const settings = { scrubIntervalMs: 1000 };
const REFUSED = "tenure: this member is out of service until it is repaired";
const STALE = { ...key("k"), serializable: true };
const INSPECT = { [INSPECT_HEADER]: "true" };

const serving = (world, machines) => world.until(() => machines.every(({ member }) => !member.withdrawn));

/** As `simulate`, but each machine has settings of its own, and shows its disk as its member sees it. */
function play({ members = 3, settings = {} }, script) {
  return simulate({ members: 0 }, async (world) => {
    for (const machine of world.addFounders(members, settings)) {
      machine.settings = { ...machine.settings };
      wrap(machine.disk, "mount", (proceed) => Object.assign(machine, { mounted: proceed() }).mounted);
      machine.start();
    }
    await world.converge();
    return script(world);
  });
}

/** Leaves two voters running, which have the key "k". */
async function pair(world) {
  await world.put("k", "right");
  await world.converge();
  const leader = await world.leader();
  const [follower, ...down] = world.others(leader);
  for (const each of down) each.crash();
  return { leader, follower, down, both: [leader, follower] };
}

/** The follower's fault has reached its files, so only an operator or a third voter can settle this. */
async function deadlock(world) {
  const machines = await pair(world);
  await world.until(() => integrityOf(machines.leader).scrub?.ageMs < 100);
  flip(world, machines.follower, "k");
  await saveSnapshot(world, machines.follower);
  await awaitsOperator(world, machines.both);
  return machines;
}

/** Makes the member's rebuilds wait, once they have begun, until the returned function is called. */
function holdRebuild({ mounted }) {
  const { promise, resolve } = deferred();
  wrap(mounted, "open", (proceed) => promise.then(proceed));
  return resolve;
}

describe("a fault in memory is settled with no majority and no operator", () => {
  const faults = {
    "a changed bit": (world, machine) => flip(world, machine, "k"),
    "a skipped entry": (world, { run }) => misapply(world, run, "skips"),
    "a changed name of a member": (world, { run }) => {
      const [record] = run.member.raft.membership.configuration.members;
      alter(world, run, record, { name: flipped(record.name, 0, 4) }, "a name");
    },
  };
  const cases = Object.keys(faults).flatMap((fault) => ["leader", "follower"].map((role) => [fault, role]));
  test.each(cases)("%s on the %s", (fault, role) =>
    play({ settings: { ...settings, segmentBytes: 512 } }, async (world) => {
      await world.put("in", "the snapshot");
      await world.advance(500);
      for (const each of world.machines) await saveSnapshot(world, each);
      for (let count = 0; count < 8; count++) await world.put(`in the log ${count}`, "x".repeat(300));
      const machines = await pair(world);
      const { both, [role]: wrong } = machines;
      faults[fault](world, wrong);
      await world.put("last", "write", { via: both.find((each) => each !== wrong) });

      await repaired(world, wrong, 1, 3000);
      await serving(world, both);
      for (const via of both) {
        expect([await world.get("k", { via }), await world.get("last", { via })]).toEqual(["right", "write"]);
        expect(integrityOf(via).repairs).toBe(Number(via === wrong));
      }
      await world.until(() => both.every((each) => alarmsAt(each).length === 0), 1000);
      expect(logged(world, "quarantined")).toEqual([]);
    }),
  );

  test("with a fault on each of two voters, and the evidence names the key", () =>
    play({ members: 2, settings }, async (world) => {
      await world.put("other", "right");
      const { leader, follower, both } = await pair(world);
      flip(world, leader, "k");
      flip(world, follower, "other");
      for (const each of both) await repaired(world, each);
      expect([await world.get("k"), await world.get("other", { via: follower })]).toEqual(["right", "right"]);
      expect(evidenceOf(world, leader, "differences")[0]).toMatchObject({
        key: "k",
        own: { value: "sight" },
      });
    }));

  test("in a restored cluster, whose only snapshot is still the backup", () =>
    play({ members: 2, settings }, async (world) => {
      await world.put("k", "right");
      await restoreAll(world, await save(world, await world.leader()));
      const { follower, both } = await pair(world);
      const [entry] = follower.member.state.freeze().live;
      entry.value = "wrong";
      await repaired(world, follower);
      await serving(world, both);
      expect(both.map((each) => integrityOf(each).repairs)).toEqual([0, 1]);
      expect(await world.get("k", { via: follower })).toBe("right");
    }));

  test("though a snapshot of the wrong state was being written, which never reaches the files", () =>
    play({ members: 2, settings }, async (world) => {
      const { follower, both } = await pair(world);
      const { promise, resolve } = deferred();
      let held = false;
      // By then the manifest has been written, so the next file is the snapshot.
      await world.advance(1500);
      await world.until(() => integrityOf(follower).scrub?.ageMs > 700);
      wrap(follower.mounted, "create", (proceed) => {
        if (held) return proceed();
        held = true;
        return promise.then(proceed);
      });
      flip(world, follower, "k");
      follower.member.settings.replayEntriesMax = 1;
      await world.until(() => held);
      follower.member.settings.replayEntriesMax = Number.POSITIVE_INFINITY;
      await repaired(world, follower);
      resolve();
      await world.advance(500);
      expect(logged(world, "saved a snapshot")).toEqual([]);
      follower.restart();
      await world.converge();
      await serving(world, both);
      expect(await world.get("k", { via: follower })).toBe("right");
    }));

  test("and until then the member takes no snapshot, and the operator cannot choose", () =>
    play({ members: 2, settings }, async (world) => {
      const { leader, follower } = await pair(world);
      const release = holdRebuild(follower);
      flip(world, follower, "k");
      await world.until(() => follower.member.withdrawn);
      follower.member.settings.replayEntriesMax = 1;
      await world.advance(3000);
      expect(follower.member.status().problems).toEqual([expect.stringContaining("is rebuilding its state")]);
      expect(await trust(world, follower.name)).toMatchObject({ status: 503, kind: "rebuilding" });
      expect(logged(world, "saved a snapshot")).toEqual([]);
      release();
      await repaired(world, follower, 1, 1000);
      await serving(world, [leader]);
    }));
});

describe("a dispute that the members' files do not settle", () => {
  test("has every member refuse clients and end its streams, and say why", () =>
    play({ settings }, async (world) => {
      const watches = world.machines.map((each) => watchAll(each));
      const { leader, both } = await deadlock(world);
      const { call } = callsIn(world);
      for (const via of both) {
        expect(watches[world.machines.indexOf(via)].error.message).toBe(REFUSED);
        expect(await call(KV.method.range, STALE, {}, via)).toBe(REFUSED);
        expect(await call(KV.method.range, key("k"), INSPECT, via)).toBe(REFUSED);
        expect(await call(KV.method.put, key("k"), INSPECT, via)).toBe(REFUSED);
        expect((await call(Maintenance.method.status, {}, {}, via)).errors[0]).toContain("serves no client");
      }
      const view = await world.settle(clusterView(leader.member));
      expect(view.verdict).toMatchObject({ severity: "critical", headline: "The members' data differs" });
      expect(view.verdict.detail).toContain("no client is served");
      expect(view.staleness).toBe("has a state that is in doubt");
      expect((await world.settle(leader.member.survey())).tolerance).toBe(-2);
    }));

  test("stops the leases' time, which goes on from where it was", () =>
    play({ members: 2, settings }, async (world) => {
      const lease = await world.grant(5);
      const { leader } = await deadlock(world);
      const remainingMs = leader.member.leaseRemainingMs(lease);
      expect(remainingMs).toBeGreaterThan(2000);
      await world.advance(20_000);
      expect(leader.member.leaseRemainingMs(lease)).toBe(remainingMs);
      await trust(world, leader.name);
      await serving(world, [leader]);
      const lastedMs = await world.until(() => world.ledger.state.lease(lease) === undefined);
      expect(Math.abs(lastedMs - remainingMs)).toBeLessThan(200);
    }));

  test("stops the time of Consul's sessions too", () =>
    play({ members: 2, settings }, async (world) => {
      const session = await consulIn(world).session({ TTL: "10s" });
      const { leader } = await deadlock(world);
      const remainingMs = leader.member.consul.remainingMs(session);
      expect(remainingMs).toBeGreaterThan(0);
      await world.advance(30_000);
      expect(leader.member.consul.remainingMs(session)).toBe(remainingMs);
    }));

  test("is settled by the voter that was down, which the autopilot has kept", () =>
    play({ members: 5, settings: { ...settings, deadAfterMs: 5000 } }, async (world) => {
      await world.put("k", "right");
      await world.converge();
      const leader = await world.leader();
      const [wrong, third, ...down] = world.others(leader);
      for (const each of down) each.crash();
      flip(world, wrong, "k");
      await saveSnapshot(world, wrong);
      await awaitsOperator(world, [leader, wrong, third]);
      await world.advance(10_000);
      expect(rolesOf(world)).toEqual(Array(5).fill("voter"));
      for (const each of down) await world.start(each);
      await repaired(world, wrong);
      await serving(world, world.machines);
      expect(await world.get("k", { via: wrong })).toBe("right");
    }));

  test("outlasts a restart, even of a member that is cut off and has only heard of digests", () =>
    play({ members: 2 }, async (world) => {
      const { leader, follower } = await pair(world);
      const release = holdRebuild(leader);
      // No scrub is concluded while the leader hashes so slowly.
      leader.member.settings.scrubSliceBytes = 1;
      const after = leader.clock.after.bind(leader.clock);
      leader.clock.after = (delayMs, callback) => after(delayMs === 1 ? 200 : delayMs, callback);
      misapply(world, leader.run, "skips");
      await world.put("k", "new", { via: follower });
      await world.until(() => follower.member.withdrawn);
      await world.advance(100);
      expect(integrityOf(follower).scrub).toBeNull();
      const mend = world.isolate(follower);
      follower.powerLoss();
      await world.start(follower);
      await world.advance(3000);
      expect(await callsIn(world).call(KV.method.range, STALE, {}, follower)).toBe(REFUSED);
      leader.clock.after = after;
      mend();
      release();
      await repaired(world, leader);
      await serving(world, [follower]);
      expect(await world.get("k", { via: leader })).toBe("new");
    }));

  test("lets an operator log in and read each member's keys, and nobody who may not read them", () =>
    play({ members: 2, settings: { ...settings, readSliceCost: 1 } }, async (world) => {
      const { call, enable, logIn } = callsIn(world);
      await world.put("k", "right");
      await world.put("l", "next");
      await enable("ann");
      const leader = await world.leader();
      const [follower] = world.others(leader);
      flip(world, follower, "k");
      await saveSnapshot(world, follower);
      await awaitsOperator(world, world.machines);
      const all = { ...STALE, rangeEnd: Uint8Array.of(0) };
      const valuesAt = async (via, user) => {
        const answer = await call(
          KV.method.range,
          all,
          { ...INSPECT, ...(user && (await logIn(user, via))) },
          via,
        );
        return answer.kvs?.map(({ value }) => `${Buffer.from(value)}`) ?? answer;
      };
      expect(await valuesAt(leader, "root")).toEqual(["right", "next"]);
      expect(await valuesAt(follower, "root")).toEqual(["sight", "next"]);
      expect([await valuesAt(follower, "ann"), await valuesAt(follower)]).toEqual([DENIED, NO_USER]);
    }));

  test("does not mend a damaged file from a state in doubt, and says that it could not rebuild", () =>
    play({ members: 2, settings }, async (world) => {
      const { leader, follower, both } = await pair(world);
      await saveSnapshot(world, follower);
      const release = holdRebuild(follower);
      flip(world, follower, "k");
      await world.until(() => follower.member.withdrawn);
      const snapshot = [...follower.disk.contents().keys()].find((name) => name.startsWith("snapshot"));
      follower.disk.flipByte(snapshot, 30);
      release();
      await awaitsOperator(world, both);
      await world.advance(3000);
      expect(follower.member.status().warnings.join()).toContain("could not rebuild its state");
      expect(logged(world, "saved a snapshot")).toHaveLength(1);
      await trust(world, leader.name);
      await world.until(() => !follower.member.withdrawn && follower.member.status().disk.result === "sound");
      expect(await world.get("k", { via: follower })).toBe("right");
    }));
});

describe("a lone voter from which a non-voter differs", () => {
  async function beside(world) {
    const [voter] = world.machines;
    const other = await join(world, { nonVoter: true });
    await world.put("k", "right");
    await world.converge();
    return { voter, other };
  }

  test("puts itself right from its own files, and overwrites nothing with its fault", () =>
    play({ members: 1, settings }, async (world) => {
      const { voter, other } = await beside(world);
      flip(world, voter, "k");
      await repaired(world, voter);
      await repaired(world, other);
      for (const via of [voter, other]) expect(await world.get("k", { via })).toBe("right");
    }));

  test("serves no client and sends no repair until its files have shown it right", () =>
    play({ members: 1, settings }, async (world) => {
      const { voter, other } = await beside(world);
      const release = holdRebuild(voter);
      const repairs = hold(world, ({ kind }) => kind === "snapshotChunk");
      flip(world, other, "k");
      await world.until(() => voter.member.withdrawn);
      await world.advance(3000);
      expect([voter.member.withdrawn, repairs.frames]).toEqual([true, []]);
      expect(voter.member.status().problems).toEqual([expect.stringContaining("the only voter")]);
      repairs.release();
      release();
      await repaired(world, other);
      expect([integrityOf(voter).repairs, await world.get("k", { via: other })]).toEqual([0, "right"]);
      expect(logged(world, "rebuilds its state")).toHaveLength(1);
    }));
});
