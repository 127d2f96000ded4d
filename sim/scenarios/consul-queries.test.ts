// Blocking queries, and Consul's keys in a restore, a repair and a full store.
import { describe, expect, test } from "vitest";
import { PROBE_PERIOD_MS } from "../../src/api/consul/waiters.js";
import { marks } from "../../src/base/coverage.js";
import { REQUEST_TIMEOUT_MS } from "../../src/member/settings.js";
import { alter, misapply } from "../corruption.js";
import { simulate } from "../script.js";
import { apiOf, begin, consulIn } from "./consul.fixture.js";
import { evidenceOf, repaired } from "./divergence.fixture.js";
import { expectIdentical, restore, restoreAll, save } from "./restore.fixture.js";

const play = (options, script) => simulate(options, (world) => script(world, consulIn(world)));
const wakings = () => marks.get("consul: a blocking query woke") ?? 0;

/** Reads, and then begins to wait for a change. */
async function block(world, machine, path) {
  const { index } = await consulIn(world).ask(`GET ${path}`, "", machine);
  const call = begin(world, machine, `GET ${path}&index=${index}`);
  await world.advance(20);
  expect(call.reply, path).toBeUndefined();
  return Object.assign(call, { index });
}

describe("a blocking query", () => {
  test("is woken by the changes that concern it, and by no other", () =>
    play({}, async (world, { ok, session, acquire }) => {
      const [follower] = world.others(await world.leader());
      const [id, other] = [await session({}), await session({})];
      await ok("PUT kv/a/1", "x");
      await acquire("held", id);
      const paths = ["kv/a/1?", "kv/a/2?raw", "kv/a?", "kv/a/?recurse", "kv/?keys", "kv/held?stale"];
      paths.push(`session/info/${id}?`, "session/list?");
      const calls = new Map();
      for (const [line, body, woken] of [
        ["PUT kv/a/1", "x", []],
        ["PUT kv/a/1", "y", [0, 3, 4]],
        ["PUT kv/a/2", "", [1, 3, 4]],
        ["PUT kv/a/1?cas=1", "z", []],
        ["PUT kv/b", "", [4]],
        ["DELETE kv/a/1", "", [0, 3, 4]],
        ["DELETE kv/a?recurse", "", [1, 3, 4]],
        [`PUT session/renew/${id}`, "", []],
        [`PUT session/destroy/${other}`, "", [7]],
        [`PUT session/destroy/${id}`, "", [4, 5, 6, 7]],
      ]) {
        for (const [at, path] of paths.entries())
          if (!calls.has(at) || calls.get(at).reply) calls.set(at, await block(world, follower, path));
        const before = wakings();
        await ok(line, body);
        await world.advance(200);
        const answered = [...calls].filter(([, { reply }]) => reply);
        expect([answered.map(([at]) => at), wakings() - before], line).toEqual([woken, woken.length]);
        for (const [, { reply, index }] of answered) expect(reply.index).toBeGreaterThan(index);
      }
    }));

  test("shares one body with those that woke with it, and is forgotten when its client goes", () =>
    play({ members: 1 }, async (world, { ok }) => {
      const [machine] = world.machines;
      const [gone, ...calls] = [1, 2, 3].map(() => begin(world, machine, "GET kv/k?index=1"));
      await world.advance(20);
      Object.assign(gone.request, { gone: true }).onGone();
      await world.advance(20);
      expect(apiOf(world, machine).waiting).toBe(2);
      await ok("PUT kv/k", "v");
      await world.advance(20);
      expect(calls[0].reply.body).toBe(calls[1].reply.body);
      expect(apiOf(world, machine).waiting).toBe(0);
    }));

  test("outlasts a quick failover", () =>
    play({}, async (world, { ok }) => {
      const leader = await world.leader();
      const call = await block(world, world.others(leader)[0], "kv/k?raw");
      leader.crash();
      await world.advance(3000);
      await ok("PUT kv/k", "v");
      expect(await world.settle(call.done)).toMatchObject({ status: 200, text: "v" });
    }));

  test("fails at once on a member that is cut off, where a stale read says so", () =>
    play({}, async (world, { ask, ok }) => {
      await ok("PUT kv/k", "v");
      const [member] = world.others(await world.leader());
      const calls = [await block(world, member, "kv/k?"), await block(world, member, "kv/k?stale")];
      world.isolate(member);
      await world.until(() => member.member.leaderless, 2000);
      const { index } = member.member.state.consul.tables;
      calls.push(...["", "stale&"].map((mode) => begin(world, member, `GET kv/k?${mode}index=${index}`)));
      await world.advance(1);
      for (const { reply } of calls) expect(reply).toMatchObject({ status: 500, text: "No cluster leader" });
      const { status, headers } = await ask("GET kv/k?stale", "", member);
      expect([status, headers["X-Consul-KnownLeader"]]).toEqual([200, "false"]);
      expect(headers["X-Consul-LastContact"]).toBeGreaterThan(1000);
      expect((await ask("GET kv/k", "", member)).status).toBe(500);
    }));

  test("fails on a member that hears a leader, but is not heard", () =>
    play({}, async (world) => {
      const leader = await world.leader();
      const [member] = world.others(leader);
      const call = await block(world, member, "kv/k?");
      world.cutOneWay(member, world.others(member));
      await world.advance(PROBE_PERIOD_MS + REQUEST_TIMEOUT_MS + 100);
      expect([member.member.leaderless, call.reply?.status]).toEqual([false, 500]);
    }));
});

describe("a member whose Consul keys differ", () => {
  const FAULTS = {
    "a changed bit": (world, { run }) =>
      alter(world, run, run.member.state.consul.tables.pairs.get("k"), { flags: 1n }, "k"),
    "a skipped entry": (world, { run }, { ok }) => {
      misapply(world, run, "skips");
      return ok("PUT kv/k", "w");
    },
  };

  test.each(Object.keys(FAULTS))("by %s fails its queries at once, and is repaired", (fault) =>
    play({ settings: { scrubIntervalMs: fault.includes("bit") ? 1000 : 0 } }, async (world, consul) => {
      const [member] = world.others(await world.leader());
      await consul.ok("PUT kv/k", "v");
      await world.converge();
      const call = await block(world, member, "kv/k?stale");
      await FAULTS[fault](world, member, consul);
      await world.until(() => member.member.withdrawn, 3000);
      const later = begin(world, member, "GET kv/k?stale");
      await world.advance(0);
      for (const { reply } of [call, later]) expect(reply.text).toContain("until it is repaired");
      await repaired(world, member);
      await world.advance(500);
      expect(await consul.ok("GET kv/k?stale", "", member)).toEqual(await consul.ok("GET kv/k"));
      const record = expect.objectContaining({ part: "consul-key", key: "k" });
      expect(evidenceOf(world, member, "differences")).toContainEqual(record);
      expect(evidenceOf(world, member, "state")).toContainEqual(record);
      if (fault.includes("entry"))
        expect(evidenceOf(world, member, "report")[0]).toMatchObject({ operation: "consul", keys: ["k"] });
    }),
  );
});

test("a restore keeps keys, sessions and lock delays, and every index jumps past what was lost", () =>
  play({}, async (world, { ask, ok, session, acquire, holderOf }) => {
    const [holder, ended] = [await session({ TTL: "1h" }), await session({})];
    await acquire("held", holder);
    await acquire("delayed", ended);
    await ok(`PUT session/destroy/${ended}`);
    const backup = await save(world, await world.leader());
    for (const value of "abcdefgh") await ok("PUT kv/held", value);
    const { index: lost } = await ask("GET kv/held");
    await expect(async () => restore(world, world.machines[0], backup, { revision: 3n })).rejects.toThrow(
      "above the backup's Consul index",
    );

    await restoreAll(world, backup);
    for (const path of ["kv/held?", "kv/none?", "kv/?recurse", "session/list?", `session/info/${holder}?`]) {
      const { index } = await ask(`GET ${path}&index=${lost}`);
      expect(index, path).toBeGreaterThan(lost);
      await block(world, world.machines[0], path);
    }
    expect([await holderOf("held"), await acquire("delayed", holder)]).toEqual([holder, false]);
    await acquire("new", holder);
    expect((await ok("GET kv/new"))[0].ModifyIndex).toBeGreaterThan(lost);
    await expectIdentical(world);
  }));

test("a snapshot that stands in for a change wakes the queries", () =>
  play({ settings: { logKeptBytes: 2048 } }, async (world, { ok }) => {
    const [member] = world.others(await world.leader());
    const call = await block(world, member, "kv/k?raw&stale");
    member.pause();
    const mend = world.isolate(member);
    await ok("PUT kv/k", "v");
    for (let count = 0; count < 8; count++) await world.put("filler", "x".repeat(1024));
    await world.advance(1500);
    const { state } = member.member;
    mend();
    member.resume();
    expect(await world.settle(call.done)).toMatchObject({ status: 200, text: "v" });
    expect(member.member.state).not.toBe(state);
  }));

test("a full store refuses what adds to it, in either API, and takes the rest", () =>
  play({ members: 1, settings: { quotaBytes: 10_000 } }, async (world, { ask, ok, session, acquire }) => {
    const id = await session({ TTL: "10s" });
    await acquire("lock", id);
    await ok("PUT kv/large", "x".repeat(10_000));
    for (const line of ["PUT kv/k", "PUT session/create"]) expect((await ask(line)).status).toBe(507);
    await expect(world.put("k", "v")).rejects.toMatchObject({ reason: "no-space" });
    for (const line of [
      `PUT session/renew/${id}`,
      `PUT kv/lock?release=${id}`,
      "DELETE kv/large",
      "PUT kv/k",
    ])
      await ok(line);
  }));
