import { create } from "@bufbuild/protobuf";
import { afterEach, expect, test, vi } from "vitest";
import { Window } from "../../src/member/writes/admission/window.js";
import { DeleteRangeRequestSchema } from "../../src/protocol/generated/etcd_pb.js";
import { simulate } from "../script.js";
import { DISK_BYTES_PER_SECOND, FLOOD_MS, flood, having, slowDisks } from "./flood.fixture.js";
import { beginPut, CONSECUTIVE, track } from "./scenario.fixture.js";

afterEach(() => vi.restoreAllMocks());

test.each([32_000, 250_000])(
  "under ten times what slow disks take, in values of %i bytes, writes are shed and holders keep on",
  (valueBytes) =>
    simulate({}, async (world) => {
      const { held, elections, writes, renewals } = await flood(world, valueBytes);
      expect({ held, elections }).toEqual({ held: true, elections: 0 });
      expect(having(renewals, "done")).toEqual(renewals);
      expect(Math.max(...renewals.map(({ ms }) => ms))).toBeLessThan(1500);

      const [done, shed] = [having(writes, "done"), having(writes, "overloaded")];
      expect(done.length + shed.length).toBe(writes.length);
      expect(done.length * valueBytes).toBeGreaterThan((0.7 * DISK_BYTES_PER_SECOND * FLOOD_MS) / 1000);
      expect(shed.filter(({ ms }) => ms === 0).length).toBeGreaterThan(0.75 * shed.length);
      // Clients send such a write again, so it must not have been carried out.
      expect(world.ledger.state.count({ start: "k", end: "l" })).toBe(done.length);
    }),
);

test.each([
  [1, 900],
  [20, 500],
])(
  "a holder of %i waits for renewals that take %i ms, where starting them anew would lose a tenure",
  (count, syncMs) =>
    simulate({}, async (world) => {
      await world.leader();
      const { client } = await world.connect("holder");
      const locks = await world.settle(
        Promise.all(Array.from({ length: count }, (_, at) => client.lock(`l${at}`, { ttl: 3000 }))),
      );
      for (const { disk } of world.machines) disk.syncLatencyMs = syncMs;
      await world.advance(20_000);
      expect(locks.filter(({ held }) => held)).toHaveLength(count);
    }),
);

test("with no window, the same flood costs the holder its tenure", () =>
  simulate({}, async (world) => {
    vi.spyOn(Window.prototype, "takes").mockReturnValue(true);
    expect((await flood(world, 250_000, { durationMs: 1000 })).held).toBe(false);
  }));

test("a member that sheds puts still takes deletes, and a stop answers all that wait", () =>
  simulate({ members: 1, settings: { queueMaxBytes: 1 } }, async (world) => {
    const [machine] = world.machines;
    slowDisks(world);
    const burst = () => Array.from({ length: 8 }, () => track(beginPut(machine, "k", "x".repeat(300_000))));
    const last = burst().at(-1);
    await world.advance(1);
    expect(last.outcome).toBe("overloaded");
    const value = create(DeleteRangeRequestSchema, { key: Buffer.from("k") });
    expect((await world.settle(machine.member.write({ case: "deleteRange", value }))).deleted).toBe(1n);

    const puts = burst();
    await world.stop(machine);
    expect(having(puts, "pending")).toEqual([]);
    expect(having(puts, "stopped").length).toBeGreaterThan(1);
  }));

test("a burst that the cluster can take in good time is not shed", () =>
  simulate({ members: 1, settings: CONSECUTIVE }, async (world) => {
    const [machine] = world.machines;
    machine.disk.syncLatencyMs = 20;
    await world.settle(Promise.all(Array.from({ length: 3000 }, (_, at) => beginPut(machine, `k${at}`, ""))));
    expect(machine.member.state.revision).toBe(3001n);
  }));
