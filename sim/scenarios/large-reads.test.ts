// A large read takes many turns of the event loop, and the member goes on meanwhile.
import { expect, onTestFinished, test, vi } from "vitest";
import { SharedRead } from "../../src/api/consul/shared-read.js";
import { Slicer } from "../../src/api/slicer.js";
import { Status } from "../../src/net/grpc.js";
import { KV, Lease } from "../../src/protocol/generated/etcd_pb.js";
import { Tables } from "../../src/state/consul/tables.js";
import { grant, put, txn } from "../../src/state/state.fixture.js";
import { inOneStep } from "../../src/state/steps.js";
import { encode, pathOf } from "../../test/support/grpc.js";
import { simulate } from "../script.js";
import { begin, callsIn, DENIED, prefix, ROOT } from "./auth.fixture.js";
import { apiOf, begin as beginConsul, consulIn } from "./consul.fixture.js";
import { flip } from "./divergence.fixture.js";
import { track } from "./scenario.fixture.js";

const KEYS = Array.from({ length: 60 }, (_, at) => `ann/${100 + at}`);
const settings = { readSliceCost: 1, scrubIntervalMs: 200 };
const TURN_MS = 10;

/** Makes each turn of its event loop take time, which otherwise stands still. */
function slowTurns({ member: { clock } }) {
  clock.soon = (callback) => void clock.after(TURN_MS, callback);
}

async function filled(world) {
  const leader = await world.leader();
  await world.settle(leader.member.write(txn(...KEYS.map((key) => put(key, "old")))));
  await world.converge();
  const [reader] = world.others(leader);
  slowTurns(reader);
  const frozen = vi.spyOn(reader.member.state.keys, "clone").mock.calls;
  return { reader, frozen };
}

test("a range shows one revision, though its keys are changed and compacted while it is read", () =>
  simulate({ settings }, async (world) => {
    const { reader, frozen } = await filled(world);
    const { ok } = callsIn(world);
    const { revision } = reader.member.state;
    const [first, second] = [0, 1].map(() => begin(reader, KV.method.range, prefix("ann/")));
    const reading = track(first);
    await world.until(() => frozen.length > 0);
    await ok(KV.method.deleteRange, prefix("ann/"));
    await ok(KV.method.compact, { revision: await world.put("ann/999", "new") });
    await world.until(() => reader.member.state.compactRevision > revision);
    expect([reading.outcome, frozen.length]).toEqual(["pending", 1]);

    const shown = ({ header, kvs }) => [header.revision, kvs.map(({ key }) => `${Buffer.from(key)}`)];
    expect(shown(await world.settle(first))).toEqual([revision, KEYS]);
    expect(shown(await world.settle(second))).toEqual([revision + 2n, ["ann/999"]]);
  }));

test("a read that waits is judged by the permissions of the state that it is shown", () =>
  simulate({ settings }, async (world) => {
    const { reader, frozen } = await filled(world);
    const { enable, logIn, withdraw } = callsIn(world);
    await enable("ann");
    const ann = await logIn("ann");
    const reads = [ROOT, ann].map((who) => begin(reader, KV.method.range, prefix("ann/"), who));
    await world.until(() => frozen.length > 0);
    await withdraw("ann", prefix("ann/"));
    expect(await world.settle(Promise.all(reads))).toMatchObject([{ count: 60n }, DENIED]);
  }));

test("a read ends when its client leaves, and when the member turns out to differ", () =>
  simulate({ settings }, async (world) => {
    const { reader } = await filled(world);
    const method = reader.run.service.get(pathOf(KV.method.range));
    const ask = async () => (await world.settle(method.call(encode(KV.method.range, prefix("ann/")), {})))();
    let turns = 0;
    await expect(world.settle((await ask())(() => ++turns < 3))).rejects.toThrow("context canceled");
    expect(turns).toBe(3);

    const reading = (await ask())(() => true).catch(String);
    flip(world, reader, KEYS.at(-1));
    await world.until(() => reader.member.withdrawn);
    expect(await world.settle(reading, 2 * TURN_MS)).toContain("this member is out");
  }));

// What stopped it may have left an entry half applied.
test("a read that waits is not begun on a member that has stopped", () =>
  simulate({ settings }, async (world) => {
    const { reader, frozen } = await filled(world);
    const { member, run } = reader;
    const method = run.service.get(pathOf(KV.method.range));
    const reply = await world.settle(method.call(encode(KV.method.range, prefix("ann/")), {}));
    const reading = reply()(() => true).catch((error) => error.status);
    // A machine dies with its member, where a real process first lets its calls finish.
    member.clock.soon = (callback) => void world.time.after(0, callback);
    void member.stop();
    expect([await world.settle(reading), frozen.length]).toEqual([Status.UNAVAILABLE, 0]);
  }));

test("leases are listed in slices", () =>
  simulate({ settings }, async (world) => {
    const { member } = await world.leader();
    const ids = Array.from({ length: 300 }, (_, at) => BigInt(at + 1));
    await world.settle(Promise.all(ids.map((id) => member.write(grant(id, 60n)))));
    expect((await callsIn(world).ok(Lease.method.leaseLeases, {})).leases.map(({ ID }) => ID)).toEqual(ids);
  }));

test("Consul: a list shows one index, and a query hears of a change that came while it looked", () =>
  simulate({ settings }, async (world) => {
    const { ok, ask } = consulIn(world);
    for (const key of KEYS) await ok(`PUT kv/${key}`, "old");
    const [reader] = world.others(await world.leader());
    slowTurns(reader);
    const { index } = await ask("GET kv/ann/?keys", "", reader);
    const frozen = vi.spyOn(Tables.prototype, "clone");
    onTestFinished(() => frozen.mockRestore());
    const overtake = async (line, change) => {
      frozen.mockClear();
      const call = beginConsul(world, reader, line);
      await world.until(() => frozen.mock.calls.length > 0);
      await ok(change);
      await world.converge();
      expect(call.reply).toBeUndefined();
      return world.settle(call.done, 5000);
    };

    const query = await overtake(`GET kv/ann/?keys&index=${index}`, "PUT kv/ann/999");
    expect([query.index, query.json]).toEqual([index + 1, [...KEYS, "ann/999"]]);
    const list = await overtake(`GET kv/ann/?recurse&index=${index}`, "DELETE kv/ann/?recurse");
    expect([list.index, list.json.length]).toEqual([index + 1, 61]);
    await ok("PUT kv/ann/1");
    await ask(`GET kv/ann/?recurse&index=${index}`, "", reader);
    expect(apiOf(world, reader).waiting).toBe(0);
  }));

test("Consul: a query does not fail for sharing its view with one whose client has left", () =>
  simulate({ members: 1, settings }, async (world) => {
    const { member } = await world.leader();
    const view = { indexes: () => inOneStep(() => [7, 7]) };
    const read = new SharedRead(member, new Slicer(member), view, undefined);
    expect(await world.settle(read.inSlices(7, { gone: true }))).toBeUndefined();
    expect(await world.settle(read.inSlices(7, { gone: false }))).toEqual({ reported: 7 });
  }));
