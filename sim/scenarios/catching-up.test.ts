import { expect, test } from "vitest";
import { LEADERLESS_GRACE_MS } from "../../src/member/leader-watch.js";
import { DISK_STALL_TICKS, ELECTION_MAX_TICKS, TICK_MS } from "../../src/raft/timing.js";
import { simulate } from "../script.js";
import { beginPut, CONSECUTIVE, every, hold, logged, track, watchAll } from "./scenario.fixture.js";

const settings = { ...CONSECUTIVE, logKeptBytes: 4096 };
const revisions = (first, last) => Array.from({ length: last - first + 1 }, (_, at) => first + at);

/** Writes about six snapshot chunks while a member is away, until the leader's log has left it behind. */
async function leaveBehind(world) {
  for (let count = 0; count < 24; count++) await world.put(`large/${count}`, "x".repeat(64 * 1024));
  await world.advance(2 * ELECTION_MAX_TICKS * TICK_MS);
}

// If the leader trimmed its log as usual during a slow transfer, the snapshot would be out of date on
// arrival, and so would the next.
test("a slow follower needs one snapshot while writes go on, and its lag is shown", () =>
  simulate({ settings }, async (world) => {
    const leader = await world.leader();
    const [follower] = world.others(leader);
    const { id } = follower.member;
    const lag = () => leader.member.status().followers.find((each) => each.id === id).lag;
    follower.crash();
    await leaveBehind(world);
    const writes = [];
    const stop = every(world, 20, () => writes.push(track(beginPut(leader, "hot", "x".repeat(1024)))));
    follower.disk.latencyMs = 100;
    follower.start();
    await world.until(() => logged(world, "sending a snapshot").length > 0);
    expect(lag()).toBeGreaterThan(24);
    await world.until(() => lag() < 20, 5000);
    expect(logged(world, "sending a snapshot")).toHaveLength(1);
    expect(writes.slice(0, -1).filter(({ outcome }) => outcome !== "done")).toEqual([]);
    stop();
    await world.converge();
  }));

// The snapshot replaces the very state that the watch reads from, and its chunks meet bad weather.
test("a watch goes on with no gap or repeat while its member catches up from a snapshot", () =>
  simulate({ settings }, async (world) => {
    const [follower] = world.others(await world.leader());
    const watch = watchAll(follower, {});
    await world.put("before", "v", { via: follower });
    follower.pause();
    world.isolate(follower);
    await leaveBehind(world);

    let chunks = 0;
    hold(world, ({ kind }) => kind === "snapshotChunk" && [3, 9].includes(++chunks));
    Object.assign(world.network.weather, { duplicateChance: 0.3, straggleChance: 0.3, straggleMs: 20 });
    world.heal();
    follower.resume();
    await world.converge();
    const last = await world.put("after", "v", { via: follower });
    await world.advance(1);
    expect(logged(world, "caught up from a snapshot")).toHaveLength(1);
    expect(chunks).toBeGreaterThan(6);
    expect(watch).toEqual({ revisions: revisions(2, Number(last)), compactRevision: 0n, error: undefined });

    follower.powerLoss();
    await world.start(follower);
    expect(await world.get("large/23", { via: follower, stale: true })).toHaveLength(64 * 1024);
  }));

// What it missed is gone for good, so going on in silence would be a gap.
test("a watch is cancelled if the snapshot's history begins after it", () =>
  simulate({ settings: { ...settings, historyMaxAgeMs: 500 } }, async (world) => {
    const [follower] = world.others(await world.leader());
    const watch = watchAll(follower, {});
    world.isolate(follower);
    await leaveBehind(world);
    world.heal();
    await world.converge();
    await world.advance(1);
    expect(watch).toMatchObject({ revisions: [], compactRevision: 25n });
  }));

// The connection is fine and nothing arrives, which looks just like a quiet key.
test.each([
  ["is cut off", ELECTION_MAX_TICKS, (world, machine) => world.isolate(machine)],
  ["can store nothing", DISK_STALL_TICKS, (_, machine) => machine.disk.hang()],
])("a member that %s ends its streams and takes no new one", (_, noticeTicks, harm) =>
  simulate({}, async (world) => {
    const [follower] = world.others(await world.leader());
    const watch = watchAll(follower);
    harm(world, follower);
    await world.put("missed", "v");
    await world.until(() => watch.error !== undefined, (noticeTicks + 2) * TICK_MS + LEADERLESS_GRACE_MS);
    expect(watch.error.message).toBe("etcdserver: no leader");
    expect(() => watchAll(follower)).toThrow("etcdserver: no leader");
  }),
);

// Ending every stream at each election would turn a hiccup into a stampede.
test("a quick failover ends no stream", () =>
  simulate({}, async (world) => {
    const leader = await world.leader();
    const watch = watchAll(world.others(leader)[0]);
    leader.crash();
    const revision = await world.put("k", "v");
    await world.advance(2 * LEADERLESS_GRACE_MS);
    expect(watch).toMatchObject({ revisions: [Number(revision)], error: undefined });
  }));
