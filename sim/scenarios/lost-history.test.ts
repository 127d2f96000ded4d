// What a running client does when its store is wiped, restored, put back from a copy, or runs twice.
import { create } from "@bufbuild/protobuf";
import { expect, test } from "vitest";
import { Auth } from "../../src/protocol/generated/auth_pb.js";
import { CompactionRequestSchema } from "../../src/protocol/generated/etcd_pb.js";
import { SimulatedDisk } from "../disk.js";
import { simulate } from "../script.js";
import { callsIn, passwordOf } from "./auth.fixture.js";
import { restoreAll, save } from "./restore.fixture.js";

const LONG = { ttl: 600_000 };
/** The longest pause between two tries of an endpoint, and the tries themselves. */
const NOTICE_MS = 600;
const COUNTING = [
  ["from the clock", {}],
  ["from 1", { initialRevision: 1 }],
];

/** The checkers know one log for each world. */
function allowAnotherLog(world) {
  world.observers.splice(0, world.observers.length, world.halts);
  world.tenures.won = () => {};
}

async function copyOf(world, { disk }) {
  const [contents, copy] = [disk.contents(), new SimulatedDisk(world.dice.fork())];
  const directory = copy.mount(world.newClock(1));
  for (const [name, bytes] of contents) {
    const file = await world.settle(directory.create(name));
    await world.settle(file.write(0, bytes));
  }
  return copy;
}

async function startOn(world, machine, disk) {
  allowAnotherLog(world);
  machine.crash();
  if (disk) machine.disk = disk;
  else machine.wipe();
  await world.start(machine);
  await world.leader([machine]);
}

/** A machine with the flags of another, that reaches no other machine. */
function twinOf(world, original) {
  const twin = world.addMachine(original.settings);
  world.cut(twin, world.others(twin));
  return Object.assign(twin, { memberName: original.memberName, peerUrl: original.peerUrl });
}

function collect(iterable) {
  const seen = { items: [], error: undefined };
  void (async () => {
    for await (const item of iterable) seen.items.push(item);
  })().catch((error) => Object.assign(seen, { error }));
  return seen;
}

const observe = (client) => collect(client.election("job").observe({ vacancies: true }));
const idsIn = ({ items }) => items.map((holder) => holder?.id);

function run(client, id) {
  const tenures = [];
  void client
    .election("job", { id, ...LONG })
    .run({ leader: (tenure) => tenures.push(tenure), onError() {} });
  return tenures;
}

test.each(COUNTING)(
  "a wipe ends the tenure and the watches at once, and the client goes on (%s)",
  (_, settings) =>
    simulate({ members: 1, settings }, async (world) => {
      const { client } = await world.connect("app");
      const [tenures, leaders, watch] = [run(client, "app"), observe(client), collect(client.kv.watch("k"))];
      await world.advance(1000);
      await startOn(world, world.machines[0]);
      await world.until(() => tenures[1] && watch.error, NOTICE_MS);
      expect(tenures[0].signal.reason).toMatchObject({
        kind: "revoked",
        message: expect.stringContaining("belongs to cluster"),
      });
      expect([tenures[0].held, tenures[1].held, watch.error.name]).toEqual([false, true, "CompactedError"]);
      await world.advance(100);
      expect(leaders.items.at(-1)).toMatchObject({ id: "app", token: tenures[1].token });
    }),
);

test("after a restore a client logs in again, and leads once more", () =>
  simulate({}, async (world) => {
    const { enable, root, ok } = callsIn(world);
    await enable();
    await ok(Auth.method.authDisable, {}, await callsIn(world).logIn("root"));
    const backup = await save(world, await world.leader());
    await root("authEnable");
    const { client } = await world.connect("app", { auth: { user: "root", password: passwordOf("root") } });
    const tenures = run(client, "app");
    await world.until(() => tenures[0]);
    await restoreAll(world, backup);
    await root("authEnable");
    await world.until(() => tenures[1], 2 * NOTICE_MS);
    expect([tenures[0].held, tenures[1].token > tenures[0].token]).toEqual([false, true]);
    await world.settle(tenures[1].kv.put("k", "v"));
  }));

test("one endpoint of another cluster ends nothing, even while the others are down", () =>
  simulate({}, async (world) => {
    const [a, b, c] = world.machines;
    const stray = world.addMachine();
    const { client } = await world.connect("app", { endpoints: [a, b, stray] });
    const [tenure, watch] = [await world.settle(client.lock("job", LONG)), collect(client.kv.watch("k"))];
    await startOn(world, stray);
    for (const machine of [a, b, c]) machine.crash();
    await world.advance(5000);
    for (const machine of [a, b, c]) machine.start();
    await world.settle(tenure.kv.put("k", "v"));
    await world.advance(NOTICE_MS);
    expect([tenure.signal.aborted, watch.error, watch.items.length]).toEqual([false, undefined, 1]);
  }));

test("endpoints of two other clusters end the tenure, and the client uses neither", () =>
  simulate({ members: 1 }, async (world) => {
    const [first, second] = [world.machines[0], world.addMachine()];
    const { client } = await world.connect("app");
    const tenure = await world.settle(client.lock("job", LONG));
    await startOn(world, first);
    await world.advance(5000);
    expect(tenure.held).toBe(true);
    await startOn(world, second);
    await world.until(() => !tenure.held, NOTICE_MS);
    await expect(world.settle(client.kv.put("k", "v"))).rejects.toThrow(
      /a:2379: it belongs.*b:2379: it belongs/,
    );
  }));

test.each(COUNTING)("a member put back from a copy ends watches, and all look again (%s)", (_, settings) =>
  simulate({ members: 1, settings }, async (world) => {
    const [member] = world.machines;
    const { client } = await world.connect("app");
    const kept = await world.settle(client.lock("kept", LONG));
    const earlier = await world.settle(client.lock("job", { id: "earlier", ttl: 5000 }));
    const later = run(client, "later");
    await world.advance(100);
    const copy = await copyOf(world, member);
    const lost = await world.settle(client.lock("lost", LONG));
    const waiter = client.lock("kept", LONG).catch((error) => error);
    await world.settle(earlier.release());
    const [leaders, watch] = [observe(client), collect(client.kv.watch("k"))];
    await world.advance(100);

    await startOn(world, member, copy);
    await world.advance(NOTICE_MS);
    expect(watch.error).toMatchObject({
      name: "CompactedError",
      message: expect.stringContaining("gone back in time"),
    });
    expect([kept.held, lost.held, later[0].held]).toEqual([true, false, false]);
    expect(later[0].signal.reason.message).toContain(`tenure ${earlier.token} is ahead of it again`);
    expect((await world.settle(waiter)).name).toBe("CandidacyEndedError");
    await world.until(() => later[1], 10_000);
    await world.advance(100);
    expect(idsIn(leaders)).toEqual(["later", "earlier", "later"]);
  }),
);

test.each(COUNTING)("a watch hears of a single lost write, also one that starts later (%s)", (_, settings) =>
  simulate({ members: 1, settings }, async (world) => {
    const [member] = world.machines;
    const { client } = await world.connect("app");
    await world.put("k", "kept");
    const copy = await copyOf(world, member);
    const watch = collect(client.kv.watch("k"));
    await world.advance(100);
    const { revision } = await world.settle(client.kv.put("k", "lost"));
    await world.advance(100);
    await startOn(world, member, copy);
    await world.until(() => watch.error, NOTICE_MS);
    const resumed = client.kv.watch("k", { fromRevision: revision + 1n }).next();
    await expect(world.settle(resumed)).rejects.toMatchObject({ name: "CompactedError" });
  }),
);

test.each([
  ["a change that it saw is gone", "k", "other"],
  ["a change that it saw has another value", "k", "k"],
  ["there is a change where it saw none", "other", "k"],
])("a watch on a store that went back and has passed its revision ends if %s", (_, lostKey, newKey) =>
  simulate({ members: 1, settings: { initialRevision: 1 } }, async (world) => {
    const [member] = world.machines;
    const host = await world.connect("app");
    const copy = await copyOf(world, member);
    const watch = collect(host.client.kv.watch("k"));
    await world.advance(100);
    await world.put(lostKey, "lost");
    await world.put("other", "lost");
    await world.advance(3000);
    host.pause();
    await startOn(world, member, copy);
    for (const key of [newKey, "other", "other"]) await world.put(key, "new");
    host.resume();
    await world.until(() => watch.error, NOTICE_MS);
    expect(watch.error.name).toBe("CompactedError");
  }),
);

test("an observer looks again at a store that went back and has given the same token to another", () =>
  simulate({ members: 1, settings: { initialRevision: 1 } }, async (world) => {
    const [member] = world.machines;
    const copy = await copyOf(world, member);
    const [old, host] = [await world.connect("old"), await world.connect("app")];
    await world.settle(old.client.lock("job", { id: "old", ...LONG }));
    const leaders = observe(host.client);
    await world.advance(100);
    old.crash();
    host.pause();
    await startOn(world, member, copy);
    await world.settle((await world.connect("new")).client.lock("job", { id: "new", ...LONG }));
    host.resume();
    await world.advance(NOTICE_MS);
    expect(leaders.items).toMatchObject([
      { id: "old", token: 2n },
      { id: "new", token: 2n },
    ]);
  }));

test.each(COUNTING)("a restart ends nothing, even after a compaction (%s)", (_, settings) =>
  simulate({ members: 1, settings }, async (world) => {
    const { client } = await world.connect("app");
    const [tenure, watch] = [await world.settle(client.lock("job", LONG)), collect(client.kv.watch("k"))];
    await world.advance(100);
    await world.put("k", "first");
    await world.put("other", "");
    const revision = await world.put("other", "");
    await world.advance(3000);
    await world.settle(
      world.machines[0].member.write({
        case: "compact",
        value: create(CompactionRequestSchema, { revision }),
      }),
    );
    world.machines[0].restart();
    await world.advance(100);
    await world.settle(tenure.kv.put("k", "second"));
    await world.advance(NOTICE_MS);
    expect([watch.error, watch.items.map(({ value }) => value)]).toEqual([undefined, ["first", "second"]]);
  }),
);

test.each(COUNTING)(
  "a client refuses two copies of one member, and never moves to the copy (%s)",
  (_, settings) =>
    simulate({ members: 1, settings }, async (world) => {
      const [original] = world.machines;
      const twin = twinOf(world, original);
      const { client } = await world.connect("app");
      const tenure = await world.settle(client.lock("job", LONG));
      await startOn(world, twin, await copyOf(world, original));
      await expect(world.connect("late")).rejects.toThrow("run two copies of the data directory of member");

      original.crash();
      await world.advance(100);
      await expect(world.settle(tenure.kv.put("k", "v"))).rejects.toThrow("b:2379: it runs a copy");
      original.start();
      await world.settle(tenure.kv.put("k", "v"));
      expect(await world.get("k", { via: twin })).toBeUndefined();
    }),
);
