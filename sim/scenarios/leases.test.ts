import { expect, test, vi } from "vitest";
import { Leader } from "../../src/raft/leader.js";
import { simulate } from "../script.js";
import { every, track } from "./scenario.fixture.js";

const exists = (world, lease) => world.ledger.state.lease(lease) !== undefined;
const keepAlive = (world, lease, via, periodMs) =>
  every(world, periodMs, () => track(via.member.renew(lease)));

// By the sleeper's clock every lease is overdue, as it has seen none of the renewals.
test("a leader that wakes from a long freeze ends no lease that was renewed meanwhile", () =>
  simulate({}, async (world) => {
    const lease = await world.grant(5);
    const sleeper = await world.leader();
    keepAlive(world, lease, world.others(sleeper)[0], 1000);
    world.isolate(sleeper);
    sleeper.pause();
    await world.advance(20_000);
    sleeper.resume();
    await world.advance(200);
    world.heal();
    await world.advance(10_000);
    expect(exists(world, lease)).toBe(true);
  }));

// The followers commit a renewal that the leader cannot store, and so has not applied. Its verdict is
// committed too, in the same term, and must be void.
test("a leader whose disk stalls past the deadline ends no lease that was renewed meanwhile", () =>
  simulate({}, async (world) => {
    const lease = await world.grant(5);
    const leader = await world.leader();
    const [follower] = world.others(leader);
    await world.advance(4500);
    leader.disk.hang();
    expect(await world.settle(follower.member.renew(lease))).toBe(5);
    const { lastIndex } = world.ledger;
    await world.advance(1000);
    expect(world.ledger.lastIndex).toBe(lastIndex + 1);
    leader.disk.resume();
    await world.converge();
    expect(exists(world, lease)).toBe(true);
  }));

// A holder that was told "renewed" by a deposed leader would go on after the others gave its lock away.
test("a leader that is cut off acknowledges no renewal", () =>
  simulate({}, async (world) => {
    const lease = await world.grant(2);
    const deposed = await world.leader();
    world.isolate(deposed);
    const renewals = [];
    const stop = every(world, 300, () => renewals.push(track(deposed.member.renew(lease))));
    await world.until(() => !exists(world, lease), 5000);
    stop();
    await world.advance(6000);
    expect(new Set(renewals.map(({ outcome }) => outcome))).toEqual(new Set(["timeout", "no-leader"]));
  }));

// If each new leader began the count again, a dead holder would keep its lock while the trouble lasted.
test.each([
  ["hands over", (world, leader) => track(leader.member.moveLeader(world.others(leader)[0].member.id))],
  ["is killed and restarted", (_, leader) => leader.restart()],
])("an abandoned 5 s lease ends on time while the leader %s every 1.5 s", (_, unseat) =>
  simulate({}, async (world) => {
    const lease = await world.grant(5);
    const { term } = world.currentLeader.member;
    every(world, 1500, () => unseat(world, world.currentLeader));
    expect(await world.until(() => !exists(world, lease), 6500)).toBeGreaterThan(4990);
    expect(world.currentLeader.member.term).toBeGreaterThanOrEqual(term + 3);
  }),
);

// No clock survives a restart, so the time that is left must be in the log.
test("a long lease ends though the whole cluster restarts more often than its TTL", () =>
  simulate({ settings: { noteRemainingAfterMs: 3000 } }, async (world) => {
    const lease = await world.grant(30);
    every(world, 10_000, () => {
      for (const machine of world.machines) machine.restart();
    });
    expect(await world.until(() => !exists(world, lease), 40_000)).toBeGreaterThan(29_990);
  }));

// A term logs each lease once, so an entry that its log refused would never be made up for.
test("a new leader that is overloaded at first still logs the time left", () =>
  simulate({}, async (world) => {
    const lease = await world.grant(30);
    const leader = await world.leader();
    const overload = vi.spyOn(Leader.prototype, "mayPropose", "get").mockReturnValue(false);
    try {
      await world.settle(leader.member.moveLeader(world.others(leader)[0].member.id));
      await world.advance(1000);
    } finally {
      overload.mockRestore();
    }
    await world.advance(1000);
    expect(world.ledger.state.lease(lease).remainingMs).toBeGreaterThan(28_000);
    expect(world.ledger.state.lease(lease).remainingMs).toBeLessThan(29_100);
  }));

// Nobody can renew without a quorum, so the outage is not the holders' fault. It begins just before a
// renewal is due, and the holder comes back a little after the cluster does.
test.each([
  ["is cut off", 3, (world, machine) => world.isolate(machine), (world) => world.heal()],
  ["is killed", 3, (_, machine) => machine.crash(), (_, machine) => machine.start()],
  ["is frozen", 3, (_, machine) => machine.pause(), (_, machine) => machine.resume()],
  ["of one is frozen", 1, (_, machine) => machine.pause(), (_, machine) => machine.resume()],
])("a 5 s lease renewed at half-life outlives 3 s in which a majority %s", (_, members, harm, mend) =>
  simulate({ members }, async (world) => {
    const [live, abandoned] = [await world.grant(5), await world.grant(5)];
    const leader = await world.leader();
    const majority = [leader, ...world.others(leader).slice(0, 1)];
    await world.advance(2490);
    for (const machine of majority) harm(world, machine);
    await world.advance(3000);
    for (const machine of majority) mend(world, machine);
    const successor = await world.leader();
    await world.advance(250);
    // The member that sat through the outage must not have counted it either.
    const witness = world.others(...majority)[0] ?? successor;
    await world.settle(successor.member.moveLeader(witness.member.id));
    await world.advance(250);
    expect(await world.settle(witness.member.renew(live))).toBe(5);
    await world.until(() => !exists(world, abandoned), 5000);
  }),
);
