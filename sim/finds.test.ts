// Each bug that a random run or a reading found, as the shortest script that shows it.
import { expect, test } from "vitest";
import { STEP_MAX_MS } from "../src/member/leases/lease-clock.js";
import { decodeFrame } from "../src/member/peers/codec.js";
import { readSurvivor } from "../src/server/backup/survivor.js";
import { beginPut, hold, track } from "./scenarios/scenario.fixture.js";
import { simulate } from "./script.js";

// It took the cluster's id from a status, which says 0 until then, and later refused the real one.
test("a client that connects while the cluster forms can still fail over", () =>
  simulate({ members: 0 }, async (world) => {
    const [a, b, c] = world.addFounders(3);
    await world.start(a);
    await world.start(b);
    const connecting = world.addClient("web", { endpoints: [a, b] }).connect();
    await world.advance(20);
    c.start();
    const client = await world.settle(connecting);
    await world.settle(client.kv.put("k", "v"));
    a.crash();
    expect((await world.settle(client.kv.get("k")))?.value).toBe("v");
  }));

// It acknowledged an old entry before the new term was on disk, crashed, and let a stale leader replace
// the entry. The new leader then took it for a directory that had lost data, and dismissed it for good.
test("a follower promises nothing until it has stored the leader's term", () =>
  simulate({ members: 5 }, async (world) => {
    const first = await world.leader();
    const [stale, voter, other, follower] = world.others(first);
    let allowed = () => true;
    world.peerLinks.filters.add((from, to, frame) => allowed(from, to, decodeFrame(frame).body.case));
    const only = (one, peers, kinds = /./) => {
      allowed = (from, to, kind) =>
        kinds.test(kind) && ((from === one && peers.includes(to)) || (to === one && peers.includes(from)));
    };

    only(first, [follower]);
    track(beginPut(first, "k", "v"));
    await world.advance(100);
    const index = follower.member.raft.log.durableIndex;
    only(stale, [voter, other], /^vote/);
    await world.until(() => stale.member.raft.leadership);
    await world.advance(20);
    stale.pause();
    only(first, [voter, other], /^vote/);
    await world.until(() => first.member.raft.leadership && first.member.term > stale.member.term);

    follower.disk.hang();
    only(first, [follower]);
    await world.advance(120);
    expect(follower.member.term).toBe(first.member.term);
    only(first, []);
    follower.powerLoss();
    follower.disk.resume();
    await world.start(follower);
    only(stale, [follower]);
    stale.resume();
    await world.until(() => follower.member.raft.log.termAt(index) === stale.member.term, 500);
    allowed = () => true;
    await world.advance(3000);
    expect(follower.haltedBy).toBeUndefined();
  }));

// They answered heartbeats, so the leader called them healthy and ran its lease clock while nothing could commit.
test("followers whose disks hang are no quorum", () =>
  simulate({}, async (world) => {
    const leader = await world.leader();
    const lease = await world.grant(5);
    for (const { disk } of world.others(leader)) disk.hang();
    track(beginPut(leader, "k", "v"));
    await world.advance(10_000);
    expect(leader.member.status().problems).toEqual([expect.stringContaining("no leader")]);
    for (const { disk } of world.others(leader)) disk.resume();
    await world.converge();
    expect(leader.member.state.lease(lease)).toBeDefined();
  }));

test("a leader hands over to a follower that has caught up, not to the one that answered first", () =>
  simulate({}, async (world) => {
    const leader = await world.leader();
    const [hung, sound] = world.others(leader);
    hung.disk.hang();
    await world.put("k", "v");
    const late = hold(world, ({ from }) => from === sound);
    await world.get("k", { via: leader });
    expect(leader.member.raft.leadership.bestSuccessor()).toBe(sound.member.id);
    late.release();
  }));

// Each dialled itself in search of the other.
test("two members that swap addresses find each other", () =>
  simulate({}, async (world) => {
    const [a, b, c] = world.machines;
    a.crash();
    b.crash();
    c.crash();
    [b.peerUrl, c.peerUrl] = [c.peerUrl, b.peerUrl];
    b.start();
    c.start();
    await world.put("k", "v");
    expect(await world.get("k", { via: b })).toBe("v");
  }));

// Copies of the window and the heartbeats queued behind it, so the follower forgot its leader and dropped the rest.
test.each(["is up", "is down"])(
  "a snapshot crosses a slow link about once, while the third voter %s",
  (third) =>
    simulate({ settings: { logKeptBytes: 1024, logPinnedBytes: 1024 } }, async (world) => {
      const leader = await world.leader();
      const [behind] = world.others(leader);
      behind.crash();
      const valueBytes = 250_000;
      for (let count = 0; count < 20; count++) await world.put(`k${count}`, "v".repeat(valueBytes));
      await world.advance(2000);

      const bytesPerMs = 800;
      const queued = new Set();
      let [freeAtMs, sentBytes] = [0, 0];
      world.peerLinks.filters.add((from, to, frame) => {
        if (to !== behind || queued.delete(frame)) return true;
        sentBytes += frame.length;
        freeAtMs = Math.max(freeAtMs, world.time.nowMs) + frame.length / bytesPerMs;
        queued.add(frame);
        world.time.after(freeAtMs - world.time.nowMs, () => world.peerLinks.send(from, to, frame));
        return false;
      });
      behind.start();
      if (third === "is down") {
        await world.until(() => sentBytes > valueBytes);
        world.others(leader, behind)[0].crash();
      }
      await world.converge(20_000);
      expect(sentBytes).toBeLessThan(2 * 20 * valueBytes);
    }),
);

// Any lone founder with the same name and address has the same id, so this may be a cluster that someone wants.
test("a lone founder that has taken writes is stopped for good by its forerunner's members, and can be restored from", () =>
  simulate({ members: 1 }, async (world) => {
    const [first] = world.machines;
    const joiner = world.addMachine();
    joiner.entry = "wait";
    joiner.start();
    await world.until(() => joiner.formed);
    await world.converge();
    joiner.crash();
    first.wipe();
    await world.advance(100);
    world.expectLoss();
    world.halts.expected = (machine) => machine === first;
    first.start();
    await world.put("k", "wanted");

    joiner.start();
    await world.until(() => first.haltedBy !== undefined);
    expect(first.haltedBy.message).toMatch(/wiped or replaced.*stop its members/);
    joiner.crash();
    await world.advance(100);
    first.start();
    await world.until(() => first.haltedBy !== undefined);
    expect(first.haltedBy.message).toMatch(/wiped or replaced.*tenure snapshot restore/);
    const survivor = await world.settle(readSurvivor(first.disk.mount(world.newClock(1))));
    expect(survivor.summary.keys).toBe(1n);
  }));

// A tick between the two did not read the lease clock, so they counted as one and the lease ran a second long.
test("two freezes with only a tick between them cost a lease two steps", () =>
  simulate({}, async (world) => {
    const [machine] = world.others(await world.leader());
    const lease = await world.grant(10);
    await world.advance(200);
    const beforeMs = machine.member.leaseRemainingMs(lease);
    world.isolate(machine);
    machine.pause();
    await world.advance(3000);
    world.observers.push({ ticked: (run) => run.machine === machine && machine.pause() });
    machine.resume();
    await world.advance(3000);
    expect(beforeMs - machine.member.leaseRemainingMs(lease)).toBeCloseTo(2 * STEP_MAX_MS);
  }));
