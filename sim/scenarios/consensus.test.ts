import { expect, test } from "vitest";
import { REQUEST_TIMEOUT_MS } from "../../src/member/settings.js";
import { DISK_STALL_TICKS, ELECTION_MAX_TICKS, TICK_MS } from "../../src/raft/timing.js";
import { simulate } from "../script.js";
import { beginPut, CONSECUTIVE, hold, track } from "./scenario.fixture.js";

const ELECTION_MAX_MS = ELECTION_MAX_TICKS * TICK_MS;

// A member that has lost only its link to the leader campaigns for ever. Unless the member between them
// ignores it, the two take turns to lead and writes stop. The cluster idles first, so that the rival's log
// is good enough to win.
test("one cut link changes no term and stops no write", () =>
  simulate({}, async (world) => {
    const leader = await world.leader();
    const [rival, bridge] = world.others(leader);
    const { term } = leader.member;
    world.cut(leader, rival);
    for (let count = 0; count < 5; count++) {
      await world.advance(3 * ELECTION_MAX_MS);
      await world.put("k", `${count}`, { via: bridge });
    }
    expect(rival.member.status().problems).toEqual([expect.stringContaining("no leader")]);
    world.heal();
    await world.converge();
    expect(world.machines.map(({ member }) => member.term)).toEqual([term, term, term]);
  }));

// A leader that was frozen wakes believing that it still leads. Only a quorum can tell it otherwise.
test("a deposed leader serves an old value only to a read that asks for a stale one", () =>
  simulate({}, async (world) => {
    await world.put("k", "old");
    const deposed = await world.leader();
    world.isolate(deposed);
    deposed.pause();
    await world.put("k", "new");
    deposed.resume();
    expect(deposed.member.raft.role).toBe("leader");
    await expect(world.get("k", { via: deposed })).rejects.toMatchObject({ reason: "no-leader" });
    expect(await world.get("k", { via: deposed, stale: true })).toBe("old");
  }));

// An answer proves leadership at the time of its own round, however late it arrives.
test("late answers to a leader's earlier round confirm no later read", () =>
  simulate({}, async (world) => {
    const deposed = await world.leader();
    const answers = hold(world, ({ to, kind }) => to === deposed && kind === "appendAck");
    hold(world, ({ to, kind }) => to === deposed && kind !== "appendAck");
    const earlier = track(deposed.member.confirmRead());
    await world.advance(600);
    deposed.pause();
    await world.put("k", "new");

    deposed.resume();
    await world.advance(1);
    const later = track(deposed.member.confirmRead());
    answers.release();
    await world.advance(100);
    expect([earlier.outcome, later.outcome]).toEqual(["done", "pending"]);
  }));

// The same holds one step on, for the leader's answers to a follower that has asked again and again.
test("late answers to a follower's earlier questions confirm no later read", () =>
  simulate({}, async (world) => {
    const [follower] = world.others(await world.leader());
    const answers = hold(world, ({ kind }) => kind === "readReply");
    const earlier = track(follower.member.confirmRead());
    await world.until(() => answers.frames.length === 3);
    const appends = hold(world, ({ to, kind }) => to === follower && kind === "append");
    follower.pause();
    await world.put("k", "new");
    await world.advance(3000);

    follower.resume();
    const later = track(follower.member.confirmRead());
    answers.release();
    await world.advance(100);
    expect([earlier.outcome, later.outcome]).toEqual(["done", "pending"]);
    appends.release();
    expect(await world.get("k", { via: follower })).toBe("new");
  }));

// If timers waited for the disk, this leader would never notice anything. If it is not cut off, its
// heartbeats would keep the others from replacing it.
test.each([
  ["and is cut off", ELECTION_MAX_MS],
  ["and is not cut off", DISK_STALL_TICKS * TICK_MS],
])("a leader whose disk hangs %s steps down and says why", (how, limitMs) =>
  simulate({}, async (world) => {
    const leader = await world.leader();
    leader.disk.hang();
    track(beginPut(leader, "k", "stuck"));
    if (how === "and is cut off") world.isolate(leader);
    await world.until(() => leader.member.raft.role !== "leader", limitMs + 2 * TICK_MS);
    await world.put("k", "v", { via: await world.leader(world.others(leader)) });
    await world.advance(DISK_STALL_TICKS * TICK_MS);
    expect(leader.member.status().problems).toContainEqual(expect.stringContaining("disk has hung"));

    world.heal();
    leader.disk.resume();
    await world.converge();
    expect(leader.member.status().problems).toEqual([]);
  }),
);

// The member that took the write cannot know whether the dead leader had passed it on. Sending it again
// blindly would double it, and failing it would push the doubt onto the client.
test.each(["forward", "append", "appendAck"])(
  "a write takes effect once if the leader dies while its %s is on the way",
  (lost) =>
    simulate({ settings: CONSECUTIVE }, async (world) => {
      const leader = await world.leader();
      const [follower] = world.others(leader);
      const { revision } = follower.member.state;
      world.network.weather.duplicateChance = 1;
      hold(world, ({ from, to, kind }) => kind === lost && [from, to].includes(leader));
      const write = track(beginPut(follower, "k", "v"));
      await world.advance(400);
      expect(write.outcome).toBe("pending");
      leader.crash();
      await world.advance(REQUEST_TIMEOUT_MS);
      expect([write.outcome, follower.member.state.revision]).toEqual(["done", revision + 1n]);
    }),
);

// A planned stop should cost no election timeout. The old leader is frozen as soon as it has retired, so
// the others cannot learn anything from its port closing.
test("a stopping leader hands over, and writes in flight go through once", () =>
  simulate({ settings: CONSECUTIVE }, async (world) => {
    const leader = await world.leader();
    const { term, state } = leader.member;
    const { revision } = state;
    const retiring = leader.member.retire();
    const writes = world.others(leader).map((machine) => track(beginPut(machine, machine.name, "v")));
    await world.settle(retiring, TICK_MS);
    leader.pause();
    await world.until(() => writes.every(({ outcome }) => outcome === "done"), TICK_MS);
    const { member } = await world.leader();
    expect([member.term, member.state.revision]).toEqual([term + 1, revision + 2n]);
  }));

// Clients repeat a write after "no-leader", so that answer is only for one that can never take effect.
test("with no quorum every request fails in the stated time, and says whether it may yet take effect", () =>
  simulate({}, async (world) => {
    const lease = await world.grant(60);
    const survivor = await world.leader();
    const { member } = survivor;
    for (const machine of world.others(survivor)) machine.crash();
    for (const [key, reason] of [
      ["logged", "timeout"],
      ["never sent", "no-leader"],
    ]) {
      const requests = [beginPut(survivor, key, "v"), member.renew(lease), member.confirmRead()].map(track);
      await world.advance(REQUEST_TIMEOUT_MS + TICK_MS);
      expect(requests.map(({ outcome }) => outcome)).toEqual([reason, reason, "no-leader"]);
    }
    expect(member.status()).toMatchObject({ leader: 0n, pendingProposals: 0 });

    world.others(survivor)[0].start();
    expect([await world.get("logged"), await world.get("never sent")]).toEqual(["v", undefined]);
  }));
