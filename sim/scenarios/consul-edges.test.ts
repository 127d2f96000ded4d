// Consul's API on a member that is behind, withdrawn or full.
import { expect, test, vi } from "vitest";
import { SHOWN_MAX_BYTES } from "../../src/state/consul/steps.js";
import { misapply } from "../corruption.js";
import { simulate } from "../script.js";
import { callsIn, prefix, ROOT } from "./auth.fixture.js";
import { begin, consulIn } from "./consul.fixture.js";
import { repaired } from "./divergence.fixture.js";

const play = (options, script) => simulate(options, (world) => script(world, consulIn(world)));

test("a transaction that writes shows nothing that its user lost while the member was behind", () =>
  play({}, async (world) => {
    const etcd = callsIn(world);
    await etcd.enable("ann");
    await etcd.root("roleGrantPermission", { name: "ann", perm: { ...prefix("secret/") } });
    const [ann, root] = [{ ":client-name": "ann" }, consulIn(world, ROOT)];
    const steps = [{ KV: { Verb: "set", Key: "ann/1" } }, { KV: { Verb: "get-tree", Key: "secret/" } }];
    const keysIn = ({ Results }) => Results.map(({ KV }) => KV.Key);
    await root.ok("PUT kv/secret/1");
    expect(keysIn(await consulIn(world, ann).ok("PUT txn", steps))).toEqual(["ann/1", "secret/1"]);
    await world.converge();

    const leader = await world.leader();
    const [behind] = world.others(leader);
    world.cutOneWay(leader, [behind]);
    await etcd.withdraw("ann", prefix("secret/"));
    await root.ok("PUT kv/secret/2");
    const call = begin(world, behind, "PUT txn", steps, ann);
    await world.advance(10);
    world.heal();
    expect(keysIn((await world.settle(call.done)).json)).toEqual(["ann/1"]);
  }));

test("a full store takes a release, but not one that would make a value much longer", () =>
  play({ members: 1, settings: { quotaBytes: 10_000 } }, async (_, { ask, ok, session, acquire }) => {
    const [id, large] = [await session({ TTL: "10s" }), "x".repeat(10_000)];
    await acquire("small", id);
    await ok(`PUT kv/large?acquire=${id}`, large);
    expect((await ask(`PUT kv/small?release=${id}`, large)).status).toBe(507);
    expect(await ok(`PUT kv/small?release=${id}`, "released by web-1")).toBe(true);
    expect(await ok(`PUT kv/large?release=${id}`, large)).toBe(true);
  }));

test("a member that has heard no leader since it started does not call its state recent", () =>
  play({}, async (world, { ask, ok }) => {
    await ok("PUT kv/k");
    const [member] = world.others(await world.leader());
    world.isolate(member);
    await world.advance(10_000);
    member.restart();
    await world.advance(500);
    const { headers } = await ask("GET kv/k?stale", "", member);
    expect(headers["X-Consul-LastContact"]).toBeGreaterThan(10_000);
    const { json } = await ask("PUT txn?stale", [], member);
    expect(BigInt(json.LastContact)).toBeLessThan(2n ** 63n);
  }));

test("a quarantined member fails every route, also those that a load balancer asks", () =>
  play({}, async (world, { ok }) => {
    const [member] = world.others(await world.leader());
    await world.converge();
    misapply(world, member.run, "skips");
    await ok("PUT kv/k");
    await world.until(() => member.member.withdrawn, 3000);
    const paths = ["status/leader", "status/peers", "agent/self", "operator/raft/configuration?stale"];
    const calls = paths.map((path) => begin(world, member, `GET ${path}`));
    await world.advance(0);
    expect(calls.map(({ reply }) => reply.status)).toEqual(paths.map(() => 500));
    await repaired(world, member);
  }));

test("a list of sessions is bounded as one of keys is", () =>
  play({ members: 1 }, async (world, { ask, session }) => {
    const { sessions } = world.machines[0].member.state.consul.tables;
    await session({ TTL: "10s" });
    // To make 64 MiB of sessions would take too long.
    const size = vi.spyOn(sessions, "bytesOf").mockReturnValue(SHOWN_MAX_BYTES + 1);
    const { status, text } = await ask("GET session/list");
    size.mockRestore();
    expect([status, text]).toEqual([422, expect.stringContaining("too many sessions")]);
  }));

test("the renewal of what cannot be a session's id stays out of the log", () =>
  play({ members: 1 }, async (world, { ask, ok }) => {
    await ok("PUT kv/k");
    const { lastIndex } = world.ledger;
    expect((await ask(`PUT session/renew/${"x".repeat(16_000)}`)).status).toBe(404);
    expect(world.ledger.lastIndex).toBe(lastIndex);
  }));
