import { create, fromBinary, toBinary } from "@bufbuild/protobuf";
import { expect, test } from "vitest";
import { STALL_MAX_MS } from "../../src/api/etcd/snapshot.js";
import { silentLogger } from "../../src/base/logger.js";
import {
  PutRequestSchema,
  WatchRequestSchema,
  WatchResponseSchema,
} from "../../src/protocol/generated/etcd_pb.js";
import { IntegrityNoteSchema } from "../../src/protocol/generated/integrity_pb.js";
import { ActorSchema, AuthChangeSchema } from "../../src/protocol/generated/users_pb.js";
import { readSurvivor } from "../../src/server/backup/survivor.js";
import { Refusal } from "../../src/state/refusal.js";
import { Storage } from "../../src/storage/storage.js";
import { digestOf } from "../check/ledger.js";
import { simulate } from "../script.js";
import {
  beginRestore,
  beginSave,
  expectIdentical,
  finishSave,
  restore,
  restoreAll,
  save,
} from "./restore.fixture.js";
import { CONSECUTIVE, hold, logged } from "./scenario.fixture.js";

const warningsOf = ({ member }) => member.status().warnings.join("\n");

/** Opens a watch as a cache would, and notes the revision that it is told is compacted. */
function watchFrom({ run }, startRevision) {
  const watch = { compactRevision: 0n };
  const send = (bytes) => {
    watch.compactRevision ||= fromBinary(WatchResponseSchema, bytes).compactRevision;
    return true;
  };
  const requestUnion = { case: "createRequest", value: { key: Buffer.from("k"), startRevision } };
  run.service
    .get("/etcdserverpb.Watch/Watch")
    .open({ send, resume() {}, end() {} }, {})
    .receive(toBinary(WatchRequestSchema, create(WatchRequestSchema, { requestUnion })));
  return watch;
}

// On etcd the revision goes back, so tokens repeat and a resumed watch waits while its cache stays wrong.
test("an older backup, restored twice under running clients, repeats no token and leaves no cache wrong", () =>
  simulate({}, async (world) => {
    const [a] = world.machines;
    await world.put("k", "saved");
    const backup = await save(world, a);
    const clusters = new Set([a.member.clusterId]);
    const oldIds = world.machines.map(({ member }) => member.id);
    let lastToken = 0n;
    for (const round of [1, 2, 3]) {
      const { client } = await world.connect(`holder${round}`);
      const lock = await world.settle(client.lock(`job${round}`, { ttl: 2000 }));
      expect(lock.token).toBeGreaterThan(lastToken);
      lastToken = lock.token;
      const cached = await world.put("k", "lost");
      if (round === 3) break;

      await restoreAll(world, backup);
      expect(clusters.has(a.member.clusterId)).toBe(false);
      clusters.add(a.member.clusterId);
      for (const { member } of world.machines) expect(oldIds).not.toContain(member.id);
      expect(oldIds.flatMap((id) => a.member.state.clientUrls(id))).toEqual([]);
      expect(lock.held).toBe(false);
      expect(await world.get("k")).toBe("saved");
      const watches = world.machines.map((machine) => watchFrom(machine, cached + 1n));
      await world.advance(100);
      for (const { compactRevision } of watches) expect(compactRevision).toBeGreaterThan(cached);
      await expectIdentical(world);
    }
  }));

test("a restored cluster stays one state through scrubs, snapshots, restarts and a join", () =>
  simulate(
    { settings: { ...CONSECUTIVE, snapshotAfterBytes: 2000, scrubIntervalMs: 500 } },
    async (world) => {
      await world.put("k", "v", { lease: await world.grant(600) });
      await restoreAll(world, await save(world, world.machines[1]));
      const first = world.machines[0].member.state.revision;
      for (let count = 1n; count <= 31n; count++) {
        expect(await world.put("k", "v".repeat(100))).toBe(first + count);
        if (count % 10n === 1n) world.machines[Number(count % 3n)].restart();
        await expectIdentical(world);
      }
      const joiner = world.addMachine({ scrubIntervalMs: 500 });
      joiner.entry = "wait";
      await world.start(joiner);
      await world.advance(5000);
      await expectIdentical(world);
      expect(logged(world, "saved a snapshot")).not.toEqual([]);
      const integrity = { repairs: 0, alarms: [], digest: { result: "agreed" }, scrub: { result: "agreed" } };
      for (const { member } of world.machines)
        expect(member.status()).toMatchObject({ problems: [], warnings: [], integrity });
      expect(logged(world, "differ")).toEqual([]);
    },
  ));

test("founders agree on the highest first revision, whenever one of them loses power", async () => {
  for (let operations = 1; operations <= 40; operations += 3) {
    await simulate({ seed: operations, settings: CONSECUTIVE }, async (world) => {
      const [a] = world.machines;
      const backup = await save(world, a);
      for (const [place, machine] of world.machines.entries())
        await restore(world, machine, backup, { revision: 1000n + BigInt((place + operations) % 3) });
      const before = a.disk.operations;
      for (const machine of world.machines) machine.start();
      await world.until(() => a.disk.operations >= before + 20 + operations || a.formed);
      a.powerLoss();
      a.start();
      await expectIdentical(world);
      expect(await world.put("k", "v")).toBe(1003n);
    });
  }
});

// Restored directories can be kept, and started in any order.
test("a directory that was restored earlier, but is started later, begins at a later revision", () =>
  simulate({ members: 1 }, async (world) => {
    const [a, spare] = [world.machines[0], world.addMachine()];
    const backup = await save(world, a);
    await restore(world, spare, backup, { founders: [spare] });
    await restoreAll(world, backup, { founders: [a] });
    const revision = await world.put("k", "v");
    a.crash();
    await world.start(spare);
    expect(await world.put("k", "v")).toBeGreaterThan(revision);
  }));

test("a watch that opens before the founders have agreed is told that it was compacted", () =>
  simulate({ settings: CONSECUTIVE }, async (world) => {
    const [a, b, c] = world.machines;
    const backup = await save(world, a);
    for (const machine of world.machines) await restore(world, machine, backup);
    await world.start(a);
    await expect(world.put("k", "v", { via: a })).rejects.toMatchObject({ reason: "no-leader" });
    const early = a.member.state.revision;
    const watch = watchFrom(a, 0n);
    for (const machine of [b, c]) machine.start();
    await world.converge();
    expect(a.member.state.revision).toBeGreaterThan(early);
    expect(watch.compactRevision).toBe(a.member.state.revision);
  }));

// Its holder may have renewed it after the backup, and its index must not pass for one of the new log's.
test("a lease in a backup gets its whole TTL again, and then ends", () =>
  simulate({ settings: { noteRemainingAfterMs: 1000 } }, async (world) => {
    const lease = await world.grant(10);
    await world.put("lock", "held", { lease });
    await world.advance(8000);
    const { member } = world.machines[0];
    expect(member.state.lease(lease).remainingMs).toBeLessThan(4000);
    await restoreAll(world, await save(world, world.machines[0]));
    const tookMs = await world.until(() => !world.machines[0].member.state.lease(lease));
    expect(tookMs).toBeGreaterThan(9000);
    expect(tookMs).toBeLessThan(10_500);
    expect(await world.get("lock")).toBeUndefined();
  }));

test.each(["another backup", "no backup"])("a founder with %s is refused by name", (odd) =>
  simulate({}, async (world) => {
    const [a, b, c] = world.machines;
    const older = await save(world, a);
    await world.put("k", "v");
    const newer = await save(world, a);
    for (const machine of [a, b]) await restore(world, machine, newer);
    if (odd === "no backup") c.wipe();
    else await restore(world, c, older);
    for (const machine of world.machines) machine.start();
    await world.advance(3000);
    const words = odd === "no backup" ? '"c" was not restored' : '"c" was restored from revision 1';
    for (const machine of world.machines) {
      expect(machine.member.formed).toBe(false);
      expect(warningsOf(machine)).toContain(words);
    }
    await restore(world, c, newer);
    c.start();
    await expectIdentical(world);
  }),
);

test("a restored founder that is started with other flags says so, and can be started again", () =>
  simulate({}, async (world) => {
    const [a, b] = world.machines;
    const backup = await save(world, a);
    for (const machine of world.machines) await restore(world, machine, backup);
    world.halts.expected = (machine) => machine === a;
    const fewer = [{ name: b.name, peerUrls: [b.peerUrl] }];
    for (const flags of [{ memberName: "z" }, { initialCluster: fewer }, { entry: "wait" }]) {
      Object.assign(a, flags).start();
      await world.until(() => a.haltedBy !== undefined);
      expect(a.haltedBy).toMatchObject({ kind: "option", message: expect.stringContaining("was restored") });
      Object.assign(a, { memberName: "a", initialCluster: [], entry: "found" });
    }
    for (const machine of world.machines) machine.start();
    await expectIdentical(world);
  }));

// Its own snapshot is the backup from before the jump, and the one that replaces it is from after.
test("a restored member whose snapshot is damaged is repaired to the others' state", () =>
  simulate({}, async (world) => {
    const [a] = world.machines;
    await world.put("k", "v");
    await restoreAll(world, await save(world, a));
    await world.stop(a);
    a.disk.flipByte(
      [...a.disk.contents().keys()].find((name) => name.startsWith("snapshot-")),
      30,
    );
    await world.start(a);
    await world.advance(3000);
    await expectIdentical(world);
    expect(await world.get("k", { via: a })).toBe("v");
  }));

test("an old member that still runs cannot stop a restore, and both sides say why it is refused", () =>
  simulate({}, async (world) => {
    const [a, b, old] = world.machines;
    const backup = await save(world, a);
    for (const machine of [a, b]) await restore(world, machine, backup, { founders: [a, b] });
    await world.start(a);
    await world.advance(3000);
    for (const machine of [a, old])
      expect(warningsOf(machine)).toContain("restored from a backup of that cluster");
    await world.start(b);
    const leader = await world.leader([a, b]);
    const { term } = leader.member;
    await world.advance(40_000);
    await world.put("k", "v", { via: b });
    expect(leader.member.term).toBe(term);
    expect(old.member.status().leader).toBe(0n);
    for (const machine of world.machines) expect(warningsOf(machine)).toContain("stop every member");
  }));

// The cluster is the one to keep here, which is why a refusal halts nobody.
test("one member restored by mistake neither joins nor harms the cluster that it left", () =>
  simulate({}, async (world) => {
    const [a, b, c] = world.machines;
    await restore(world, c, await save(world, a));
    await world.start(c);
    await world.advance(3000);
    await world.put("k", "v", { via: a });
    expect(c.member.formed).toBe(false);
    for (const machine of [a, b, c]) expect(warningsOf(machine)).toContain("--join CLIENT_URL");
  }));

test("the first member of a restored cluster that grew is still caught when it is wiped", () =>
  simulate({ members: 1 }, async (world) => {
    const [a] = world.machines;
    await restoreAll(world, await save(world, a));
    const joiner = world.addMachine();
    joiner.entry = "wait";
    await world.start(joiner);
    await world.converge();
    world.halts.expected = (machine) => machine === a;
    a.wipe();
    a.start();
    await world.advance(3000);
    expect(a.haltedBy.message).toContain("wiped");
  }));

test("a survivor gives up an acknowledged write that it did not know to be committed, and is unchanged", () =>
  simulate({}, async (world) => {
    const leader = await world.leader();
    const [survivor, other] = world.others(leader);
    other.crash();
    const stored = survivor.member.raft.log.lastIndex + 1;
    hold(world, ({ to }) => to === survivor && survivor.run?.member.raft.log.lastIndex >= stored);
    await world.put("k", "acknowledged");
    expect(await world.get("k", { via: survivor, stale: true })).toBeUndefined();
    for (const machine of world.machines) machine.powerLoss();

    const { disk } = survivor;
    const before = disk.contents();
    const backup = await world.settle(readSurvivor(disk.mount(world.newClock(1))));
    await restoreAll(world, backup, { founders: [survivor] });
    expect(await world.get("k")).toBe("acknowledged");
    expect(disk.contents()).toEqual(before);

    // Its own directory, which has only the backup as a snapshot, is a survivor's in turn.
    const revision = await world.put("k", "later");
    survivor.crash();
    const again = await world.settle(readSurvivor(survivor.disk.mount(world.newClock(1))));
    expect(again.summary.revision).toBe(revision);
  }));

test("a lone member that has lost both vote files is restored from its own directory", () =>
  simulate({ members: 1 }, async (world) => {
    const [a] = world.machines;
    await world.put("k", "kept");
    await world.stop(a);
    for (const name of ["vote", "vote-twin"]) a.disk.lose(name);
    await restoreAll(world, await world.settle(readSurvivor(a.disk.mount(world.newClock(1)))));
    expect(await world.get("k")).toBe("kept");
  }));

test("a survivor that was found to differ comes with a warning", () =>
  simulate({ members: 1 }, async (world) => {
    const [a] = world.machines;
    await world.stop(a);
    const clock = world.newClock(1);
    const options = { clock, random: world.dice.fork().random, logger: silentLogger, onSnapshotChunk() {} };
    const { storage } = await world.settle(Storage.open({ ...options, disk: a.disk.mount(clock) }));
    const standing = create(IntegrityNoteSchema, { quarantine: { index: 2n } });
    await world.settle(storage.saveNote(toBinary(IntegrityNoteSchema, standing)));
    const { doubts } = await world.settle(readSurvivor(a.disk.mount(clock)));
    expect(doubts).toEqual([expect.stringContaining("differed from the others' at index 2")]);
  }));

test("a survivor's log is replayed as its member applied it, with what was denied left out", () =>
  simulate({ members: 1 }, async (world) => {
    const [a] = world.machines;
    const { member } = a;
    for (const change of [
      { case: "addUser", value: { user: "root" } },
      { case: "addRole", value: "root" },
      { case: "grantRole", value: { user: "root", role: "root" } },
      { case: "setEnabled", value: true },
    ])
      await world.settle(member.write({ case: "auth", value: create(AuthChangeSchema, { change }) }));
    const value = create(PutRequestSchema, { key: Buffer.from("k") });
    const denied = member.write({ case: "put", value, actor: create(ActorSchema, { user: "nobody" }) });
    await expect(world.settle(denied)).rejects.toBeInstanceOf(Refusal);
    a.crash();
    const survivor = await world.settle(readSurvivor(a.disk.mount(world.newClock(1))));
    expect(digestOf(survivor.chunks())).toBe(digestOf(member.state.snapshot()));
  }));

test("a restore that loses power leaves a directory that is empty, refuses to start, or is whole", async () => {
  const outcomes = new Set();
  await simulate({ members: 1, settings: CONSECUTIVE }, async (world) => {
    const [a] = world.machines;
    await world.put("k", "v");
    const backup = await save(world, a);
    world.halts.expected = (_, error) =>
      error.message.includes("restore into this data directory did not finish");
    for (let operations = 1; !outcomes.has("v"); operations++) {
      void beginRestore(world, a, backup);
      await world.until(() => a.disk.operations >= operations);
      a.powerLoss();
      a.start();
      await world.until(() => a.haltedBy !== undefined || a.run !== undefined);
      const outcome = a.haltedBy ? "refused" : ((await world.get("k")) ?? "empty");
      if (outcome === "empty") expect(a.member.state.revision).toBe(1n);
      if (outcome === "v") expect(a.member.state.revision).toBeGreaterThan(10n ** 15n);
      outcomes.add(outcome);
    }
  });
  expect([...outcomes]).toEqual(["empty", "refused", "v"]);
});

test("a save waits for its client, shows one moment, and holds up no write", () =>
  simulate({}, async (world) => {
    const [follower] = world.others(await world.leader());
    let revision = 0n;
    for (const key of "abcd") revision = await world.put(key, "v".repeat(200_000));
    const slow = beginSave(follower, false);
    await world.advance(1000);
    await world.put("e", "later", { via: follower });
    expect(slow.blobs).toHaveLength(1);
    slow.hasRoom = true;
    slow.handler.resume();
    expect((await finishSave(world, slow)).summary).toMatchObject({ revision, keys: 4n });

    const stalled = [1, 2, 3, 4].map(() => beginSave(follower, false));
    expect(() => beginSave(follower)).toThrow("too many requests");
    await world.advance(STALL_MAX_MS + 1000);
    for (const { error } of stalled) expect(error.message).toContain("timed out");
    expect((await save(world, follower)).summary.keys).toBe(5n);
  }));

test("a member that is cut off gives no backup, as it may be stale", () =>
  simulate({}, async (world) => {
    const leader = await world.leader();
    world.isolate(leader);
    await expect(save(world, leader)).rejects.toThrow("no leader");
  }));
