import { expect, test } from "vitest";
import { historyReport } from "../../src/api/admin/history.js";
import { SECOND_HAND_AFTER_MS } from "../../src/member/timeline/recorder.js";
import { compact, remove } from "../../src/state/state.fixture.js";
import { simulate } from "../script.js";
import { consulIn } from "./consul.fixture.js";
import { flip, repaired } from "./divergence.fixture.js";
import { change, handOver, join, roleOf } from "./membership.fixture.js";
import { restoreAll, save } from "./restore.fixture.js";

/** Oldest first, once every running member shows the same. */
async function timelineOf(world, query = {}) {
  await world.advance(100);
  await world.converge();
  const [first, ...others] = world.machines
    .filter(({ run }) => run)
    .map(({ member }) => historyReport(member, undefined, query).entries.toReversed());
  for (const other of others) expect(other).toEqual(first);
  return first;
}

async function eventsOf(world, ...kinds) {
  const events = (await timelineOf(world)).filter(({ kind }) => kinds.includes(kind));
  return events.map(({ kind, summary, reason }) => `${kind}: ${summary}: ${reason}`);
}

const lines = (...patterns) => patterns.map((pattern) => expect.stringMatching(pattern));

async function contend(world, ttlSeconds) {
  const lease = await world.grant(ttlSeconds);
  const key = `cron/${lease.toString(16)}`;
  return { lease, key, token: String(await world.put(key, "", { lease })) };
}

test("tenures keep their times and endings through a compaction and a restart of all", () =>
  simulate({ settings: { snapshotAfterBytes: 300 } }, async (world) => {
    const contenders = [];
    for (const ttlSeconds of [2, 60, 60, 60]) contenders.push(await contend(world, ttlSeconds));
    await world.advance(3000);
    await world.revoke(contenders[1].lease);
    const { member } = await world.leader();
    await world.settle(member.write(remove(contenders[2].key)));
    await world.settle(member.write(compact(member.state.revision)));
    const before = await timelineOf(world, { name: "cron" });
    expect(before.map(({ token, ending }) => [token, ending])).toEqual(
      ["expired", "revoked", "deleted", null].map((ending, at) => [contenders[at].token, ending]),
    );
    expect(Math.abs(before[0].endedMs - before[0].beganMs - 2000)).toBeLessThan(150);
    expect(before[1].beganMs).toBe(before[0].endedMs);

    await world.advance(600);
    for (const machine of world.machines) machine.crash();
    for (const machine of world.machines) await world.start(machine);
    expect(await timelineOf(world, { name: "cron" })).toEqual(before);
  }));

test("a lock on Consul's API is released, and then runs out at the leader's time", () =>
  simulate({ members: 1 }, async (world) => {
    const { ok, session, acquire } = consulIn(world);
    const id = await session({ TTL: "10s" });
    await acquire("job/.lock", id);
    await ok(`PUT kv/job/.lock?release=${id}`);
    await acquire("job/.lock", id);
    await world.advance(20_500);
    const [released, expired] = await timelineOf(world, { name: "job" });
    expect([released.ending, expired.ending, expired.lease]).toEqual(["released", "expired", id]);
    expect(Math.abs(expired.endedMs - expired.beganMs - 20_000)).toBeLessThan(150);
  }));

test("each leader says why it was elected", () =>
  simulate({}, async (world) => {
    const first = await world.leader();
    const [second] = world.others(first);
    await handOver(world, second);
    await world.converge();
    second.crash();
    const third = await world.leader();
    await world.start(second);
    await world.converge();
    world.isolate(third);
    await world.leader(world.others(third));
    world.heal();
    expect(await eventsOf(world, "leader")).toEqual(
      lines(
        `${first.name} leads .* term 1: it had started`,
        `${second.name} leads .* term 2: the leader handed over \\(${first.name} led before`,
        `${third.name} leads .*refuses connections \\(${second.name} led before`,
        `no leader was heard .*${third.name} led before`,
      ),
    );
  }));

test("changes of membership say who decided them, and on what grounds", () =>
  simulate({ settings: { deadAfterMs: 1500, stableAfterMs: 500 } }, async (world) => {
    const [silent] = world.others(await world.leader());
    silent.crash();
    await world.advance(2000);
    const added = await join(world);
    await world.until(() => roleOf(world, silent) === undefined);
    await change(world, "demote", added);
    expect(await eventsOf(world, "membership", "autopilot")).toEqual(
      lines(
        `^autopilot: ${silent.name} was kept: .* never goes below 3`,
        `^membership: ${added.name} joined as a learner: .* asked`,
        `^autopilot: ${added.name} became a voter: it had kept up`,
        `^autopilot: ${silent.name} was removed: it had been silent for .* limit is 1.5 s`,
        `^membership: ${added.name} became a non-voter`,
      ),
    );
  }));

test("a change whose leader dies before it tells of it is told by the next", () =>
  simulate({ members: 5 }, async (world) => {
    const leader = await world.leader();
    const [demoted, via] = world.others(leader);
    leader.member.raft.leadership.propose = () => false;
    await change(world, "demote", demoted, via);
    leader.crash();
    await world.advance(SECOND_HAND_AFTER_MS);
    expect(await eventsOf(world, "membership")).toEqual(lines("became a non-voter: an earlier leader"));
  }));

test("a quarantine and the repairs of a state and of a disk are told", () =>
  simulate({ settings: { scrubIntervalMs: 1000 } }, async (world) => {
    await world.put("k", "v");
    await world.converge();
    const leader = await world.leader();
    flip(world, leader, "k");
    await repaired(world, leader);
    await world.advance(600);
    const [other] = world.others(leader, await world.leader());
    other.crash();
    other.disk.flipByte("manifest", 30);
    await world.start(other);
    await world.advance(1500);
    expect(await eventsOf(world, "quarantine", "repair")).toEqual(
      lines(
        `${leader.name} was quarantined: its scrub at index \\d+ differed from the majority's`,
        `${leader.name} was repaired, and serves again: its state was replaced`,
        `${other.name} caught up from the others.*damaged .*manifest`,
      ),
    );
  }));

test("a backup brings the record along, and a name's history shows the restore", () =>
  simulate({}, async (world) => {
    await world.revoke((await contend(world, 60)).lease);
    await contend(world, 60);
    await restoreAll(world, await save(world, await world.leader()));
    const entries = await timelineOf(world, { name: "cron" });
    expect(entries).toMatchObject([
      { ending: "revoked" },
      { ending: null },
      { kind: "restore", atMs: expect.any(Number) },
    ]);
    expect(await eventsOf(world, "leader")).toHaveLength(2);
  }));
