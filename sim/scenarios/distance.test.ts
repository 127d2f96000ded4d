import { expect, test } from "vitest";
import { decodeFrame } from "../../src/member/peers/codec.js";
import { simulate } from "../script.js";
import { DISK_BYTES_PER_SECOND, flood, having, slowDisks } from "./flood.fixture.js";
import { beginPut, track } from "./scenario.fixture.js";

const LARGE = "x".repeat(100_000);

/** Delays members' frames and keeps their order, as TCP does. The result's fields may be changed. */
async function spread(world, roundTripMs, far = () => true) {
  const links = { roundTripMs, bytesPerSecond: Infinity };
  const [arrived, freeAtMs] = [new Set(), new Map()];
  world.network.weather.latencyMs = 0;
  world.peerLinks.filters.add((from, to, frame) => {
    if (arrived.delete(frame) || !far(from, to)) return true;
    const [way, { nowMs }] = [from.name + to.name, world.time];
    const sentMs = Math.max(nowMs, freeAtMs.get(way) ?? 0) + (1000 * frame.length) / links.bytesPerSecond;
    freeAtMs.set(way, sentMs + 1e-6);
    world.time.after(sentMs - nowMs + links.roundTripMs / 2, () => {
      arrived.add(frame);
      world.peerLinks.send(from, to, frame);
    });
    return false;
  });
  await world.advance(3000);
  const leader = await world.leader();
  return Object.assign(links, { leader, follower: world.others(leader)[0] });
}

/** Each writer makes its puts one after another. Resolves to how long all took, and rejects at a refusal. */
async function write(world, machine, { writers, puts, value }) {
  const startMs = world.time.nowMs;
  const writer = async (_, at) => {
    for (let count = 0; count < puts; count++) await beginPut(machine, `k${at}`, value);
  };
  await world.settle(Promise.all(Array.from({ length: writers }, writer)));
  return world.time.nowMs - startMs;
}

const distances = (world) => world.machines.map(({ member }) => member.raft.distanceMs);

test.each([
  [40, 3],
  [100, 2],
  [300, 2],
])(
  "%i ms apart, an idle cluster takes a burst of large puts through any member, in %i round trips of a write",
  (ms, trips) =>
    simulate({}, async (world) => {
      const { leader, follower } = await spread(world, ms);
      const burst = { writers: 32, puts: 1, value: LARGE };
      expect(await write(world, follower, burst)).toBeLessThan((trips + 0.2) * 2 * ms);
      expect(await write(world, leader, burst)).toBeLessThan((trips + 1.2) * ms);
    }),
);

test.each([100, 300])(
  "%i ms apart, 512 writers on a follower wait for nothing but the two round trips",
  (ms) =>
    simulate({}, async (world) => {
      const { follower } = await spread(world, ms);
      const work = { writers: 512, puts: 4, value: "x".repeat(256) };
      expect(await write(world, follower, work)).toBeLessThan(4 * (2 * ms + 15));
    }),
);

test("300 ms apart, the window grows until 12 MB travel at once, and none is refused on the way", () =>
  simulate({}, async (world) => {
    const { leader } = await spread(world, 300);
    const work = { writers: 24, puts: 3, value: "x".repeat(500_000) };
    expect(await write(world, leader, work)).toBeLessThan(6.5 * 300);
  }));

test("a write or a read that is only travelling is not sent again", () =>
  simulate({}, async (world) => {
    const { follower } = await spread(world, 300);
    const sent = [];
    world.peerLinks.filters.add(
      (from, _, frame) => from !== follower || sent.push(decodeFrame(frame).body.case),
    );
    await world.put("k", "v", { via: follower });
    await world.get("k", { via: follower });
    expect(sent.filter((kind) => kind !== "appendAck")).toEqual(["forward", "readRequest"]);
  }));

test("the distance is that of the nearest quorum, and follows the network both ways", () =>
  simulate({}, async (world) => {
    const leader = await world.leader();
    const [near, far] = world.others(leader);
    const links = await spread(world, 300, (...ends) => ends.includes(far));
    const seen = () => [leader, near, far].map(({ member }) => member.raft.distanceMs);
    expect(seen()).toEqual([0, 0, 300]);
    await world.stop(near);
    await world.advance(2000);
    expect([leader.member.raft.distanceMs, far.member.raft.distanceMs]).toEqual([300, 600]);
    links.roundTripMs = 0;
    await world.advance(1000);
    expect([leader.member.raft.distanceMs, far.member.raft.distanceMs]).toEqual([0, 0]);
  }));

test("a pause of the leader under load does not shorten the distance", () =>
  simulate({}, async (world) => {
    const { leader } = await spread(world, 300);
    const puts = Promise.all(Array.from({ length: 40 }, () => beginPut(leader, "k", LARGE)));
    leader.clock.pause();
    await world.advance(400);
    leader.clock.resume();
    await world.settle(puts);
    expect(leader.member.raft.distanceMs).toBeGreaterThanOrEqual(300);
  }));

test("neither slow syncs nor a link that is full pass for distance", () =>
  simulate({}, async (world) => {
    const links = await spread(world, 0);
    for (const { disk } of world.machines) disk.syncLatencyMs = 300;
    await write(world, links.follower, { writers: 1, puts: 5, value: "" });
    expect(distances(world)).toEqual([0, 0, 0]);
    for (const { disk } of world.machines) disk.syncLatencyMs = 1;
    links.bytesPerSecond = 2_000_000;
    const puts = Array.from({ length: 8 }, () => track(beginPut(links.leader, "k", "x".repeat(400_000))));
    await world.until(() => {
      expect(Math.max(...distances(world))).toBeLessThanOrEqual(100);
      return having(puts, "pending").length === 0;
    });
  }));

test.each([
  [100, "disks"],
  [300, "disks"],
  [100, "links"],
  [300, "links"],
])("%i ms apart, ten times what the %s take is shed, with no election and no tenure lost", (ms, narrow) =>
  simulate({}, async (world) => {
    const links = await spread(world, ms);
    const slow = narrow === "disks" ? slowDisks : () => (links.bytesPerSecond = DISK_BYTES_PER_SECOND);
    const { held, elections, writes, renewals } = await flood(world, 100_000, { ttl: 5000, slow });
    const [done, shed] = [having(writes, "done"), having(writes, "overloaded")];
    expect({ held, elections }).toEqual({ held: true, elections: 0 });
    expect(having(renewals, "done")).toEqual(renewals);
    expect(done.length + shed.length).toBe(writes.length);
    expect(shed.length).toBeGreaterThan(0.7 * writes.length);
    expect(world.ledger.state.count({ start: "k", end: "l" })).toBe(done.length);
  }),
);

test.each([1, 2, 3])(
  "300 ms apart, a frozen leader is replaced in one term, and writes under way succeed (seed %i)",
  (seed) =>
    simulate({ seed }, async (world) => {
      const { leader, follower } = await spread(world, 300);
      const { term } = leader.member;
      leader.clock.pause();
      expect(await write(world, follower, { writers: 32, puts: 1, value: "" })).toBeLessThan(3000);
      expect(follower.member.term).toBe(term + 1);
      leader.clock.resume();
    }),
);
