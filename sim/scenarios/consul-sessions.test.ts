// The timing rules of Consul's sessions and lock delays.
import { create } from "@bufbuild/protobuf";
import { describe, expect, test } from "vitest";
import { ChangeSchema } from "../../src/protocol/generated/consul_pb.js";
import { silenceOf } from "../../src/state/consul/tables.js";
import { simulate } from "../script.js";
import { begin, consulIn, stopwatch } from "./consul.fixture.js";
import { catchUpBySnapshot } from "./divergence.fixture.js";
import { change, handOver, install, rolesOf } from "./membership.fixture.js";

const play = (options, script) => simulate(options, (world) => script(world, consulIn(world)));

// Consul ended the session at 16 s, when its autopilot removed the holder's server, and a rival had the lock at 28 s.
test("the lock that autopilot gave away: on Consul's API the session outlives its member", () =>
  play(
    { members: 5, settings: { deadAfterMs: 10_000 } },
    async (world, { ok, session, acquire, holderOf }) => {
      const leader = await world.leader();
      const cutOff = world.others(leader).slice(0, 2);
      const holder = await session({ TTL: "30s", LockDelay: "10s", Checks: ["serfHealth"] }, cutOff[0]);
      const rival = await session({ TTL: "1h" });
      expect(await acquire("job", holder, cutOff[0])).toBe(true);
      const [{ ModifyIndex: token }] = await ok("GET kv/job");
      const monitor = begin(world, cutOff[0], `GET kv/job?consistent&index=${token}`);
      const reach = stopwatch(world);
      await ok(`PUT session/renew/${holder}`, "", cutOff[0]);

      await reach(4);
      expect(monitor.reply).toBeUndefined();
      world.isolate(...cutOff);
      await reach(6);
      expect(monitor.reply).toMatchObject({ status: 500, text: "No cluster leader" });
      await reach(16);
      expect(rolesOf(world, cutOff)).toEqual([undefined, undefined]);
      for (const seconds of [16, 28, 30, 59.9]) {
        await reach(seconds);
        expect([await acquire("job", rival), await holderOf("job")], `${seconds} s`).toEqual([false, holder]);
      }
      await reach(60.2);
      expect(await holderOf("job")).toBeUndefined();
      await reach(69.9);
      expect(await acquire("job", rival)).toBe(false);
      await reach(70.4);
      expect(await acquire("job", rival)).toBe(true);
      expect((await ok("GET kv/job"))[0].ModifyIndex).toBeGreaterThan(token);
    },
  ));

describe("a session with a TTL", () => {
  test("ends twice its TTL after its last renewal, whoever leads by then", () =>
    play({}, async (world, { ask, ok, session, acquire }) => {
      const id = await session({ TTL: "10s", Behavior: "delete" });
      await acquire("k", id);
      await world.advance(15_000);
      const reach = stopwatch(world);
      await ok(`PUT session/renew/${id}`);
      await reach(10);
      (await world.leader()).crash();
      await reach(19.9);
      expect(await ok(`GET session/info/${id}`)).toHaveLength(1);
      await reach(20.5);
      expect((await ask("GET kv/k")).status).toBe(404);
      expect((await ask(`PUT session/renew/${id}`)).status).toBe(404);
    }));

  test("is not aged by an outage", () =>
    play({}, async (world, { ok, session }) => {
      const id = await session({ TTL: "10s" });
      for (const machine of world.machines) world.isolate(machine);
      await world.advance(30_000);
      world.heal();
      await world.converge();
      await world.advance(10_000);
      await ok(`PUT session/renew/${id}`);
    }));

  test("ends although its only member keeps restarting", () =>
    play({ members: 1, settings: { noteRemainingAfterMs: 2000 } }, async (world, { ok, session }) => {
      const id = await session({ TTL: "10s" });
      const lasts = [];
      for (let count = 0; count < 6; count++) {
        await world.advance(5000);
        lasts.push((await ok(`GET session/info/${id}`)).length);
        world.machines[0].restart();
        await world.converge();
      }
      expect([...lasts.slice(0, 3), lasts.at(-1)]).toEqual([1, 1, 1, 0]);
    }));
});

describe("a lock delay", () => {
  const EVENTS = {
    "a handover": async (world) => handOver(world, world.others(await world.leader())[0]),
    "the leader's crash": async (world) => (await world.leader()).crash(),
    "a restart of all": async (world) => world.machines.map((machine) => machine.restart()),
    "a leader that learnt of it from a snapshot": async (world, absent) => {
      await catchUpBySnapshot(world, absent);
      await world.converge();
      await handOver(world, absent);
    },
  };

  // Consul keeps it in the leader's memory alone.
  test.each(Object.keys(EVENTS))("survives %s, and then ends", (event) =>
    play({ settings: { logKeptBytes: 2048 } }, async (world, { ok, session, acquire }) => {
      const [absent] = world.others(await world.leader());
      const [holder, rival] = [await session({ LockDelay: "8s" }), await session({})];
      await acquire("k", holder);
      if (event.includes("snapshot")) absent.crash();
      const reach = stopwatch(world);
      await ok(`PUT session/destroy/${holder}`);
      await reach(1);
      await EVENTS[event](world, absent);
      await reach(7.9);
      expect(await acquire("k", rival)).toBe(false);
      await reach(12);
      expect(await acquire("k", rival)).toBe(true);
    }),
  );

  test("is at most a minute, and does not follow a release", () =>
    play({ members: 1 }, async (world, { ok, session, acquire }) => {
      const [holder, rival] = [await session({ LockDelay: "1h" }), await session({})];
      for (const key of ["kept", "released"]) await acquire(key, holder);
      await ok(`PUT kv/released?release=${holder}`);
      const reach = stopwatch(world);
      await ok(`PUT session/destroy/${holder}`);
      expect(await acquire("released", rival)).toBe(true);
      await reach(59.9);
      expect(await acquire("kept", rival)).toBe(false);
      await reach(60.2);
      expect(await acquire("kept", rival)).toBe(true);
    }));
});

describe("a session with no TTL", () => {
  const settings = { deadAfterMs: 0, scrubIntervalMs: 0 };
  const ID = "00000000-0000-4000-0000-000000000001";
  const tablesOf = ({ member }) => member.state.consul.tables;
  const write = async (world, kind, value) => {
    const { member } = await world.leader();
    await world.settle(
      member.write({ case: "consul", value: create(ChangeSchema, { change: { case: kind, value } }) }),
    );
  };
  /** As a member of feature level 1 makes one, but with a silence of 20 s for its 11 minutes. */
  const tieTo = (world, { member }) =>
    write(world, "createSession", { id: ID, member: member.id, lifetimeMs: 20_000 });
  const atLevel = (level, members, script) =>
    simulate({ members: 0 }, async (world) => {
      for (const machine of world.addFounders(members, settings)) {
        machine.upgrade(level);
        machine.start();
      }
      await world.advance(1000);
      await world.converge();
      expect((await world.leader()).member.featureLevel).toBe(level);
      await script(world, consulIn(world));
    });

  test.each([1, 2])("that an earlier release made outlives its member, at feature level %i", (level) =>
    atLevel(level, 3, async (world, { acquire, holderOf }) => {
      const [silent, other] = world.others(await world.leader());
      await tieTo(world, silent);
      await acquire("k", ID);
      silent.powerLoss();
      await world.advance(2000);
      await change(world, "remove", silent);
      await handOver(world, other);
      await world.advance(25_000);
      expect(await holderOf("k")).toBe(ID);
    }),
  );

  test("has its silence started again while an earlier release may take the lead, and no longer", () =>
    atLevel(1, 1, async (world) => {
      const [machine] = world.machines;
      await tieTo(world, machine);
      const restartsIn = async (seconds) => {
        const starts = new Set();
        for (let second = 0; second <= seconds; second++, await world.advance(1000))
          starts.add(tablesOf(machine).timers.get(silenceOf(machine.member.id)).startedAt);
        return starts.size - 1;
      };
      expect(await restartsIn(25)).toBeGreaterThanOrEqual(2);
      await install(world, machine, 2);
      expect(await restartsIn(25)).toBe(0);
    }));

  test("ends alike on every member if the log has an earlier release's verdict on a silence", () =>
    atLevel(2, 3, async (world, { ok, acquire, holderOf }) => {
      const leader = await world.leader();
      await tieTo(world, leader);
      await acquire("k", ID);
      const { id: timer, startedAt } = tablesOf(leader).timers.get(silenceOf(leader.member.id));
      await write(world, "verdicts", { verdicts: [{ timer, startedAt: BigInt(startedAt) }] });
      expect([await holderOf("k"), await ok("GET session/list")]).toEqual([undefined, []]);
    }));

  test("is made in a form that an earlier release keeps for 30 days, until all are upgraded", () =>
    atLevel(1, 1, async (world, { session }) => {
      const [machine] = world.machines;
      const id = await session({});
      expect(tablesOf(machine).sessions.get(id)).toMatchObject({
        member: machine.member.id,
        lifetimeMs: 30 * 86_400_000,
      });
    }));

  test("has no timer and costs no entries, through a renewal and a restart, until it is destroyed", () =>
    atLevel(2, 1, async (world, { ok, session, acquire, holderOf }) => {
      const [machine] = world.machines;
      const id = await session({ LockDelay: "2s" });
      await acquire("k", id);
      await ok(`PUT session/renew/${id}`);
      machine.restart();
      await world.advance(2000);
      const { lastIndex } = world.ledger;
      await world.advance(30_000);
      expect([world.ledger.lastIndex, tablesOf(machine).timers.size, await holderOf("k")]).toEqual([
        lastIndex,
        0,
        id,
      ]);
      const rival = await session({});
      await ok(`PUT session/destroy/${id}`);
      expect(await acquire("k", rival)).toBe(false);
      await world.advance(2200);
      expect(await acquire("k", rival)).toBe(true);
    }));
});
