import { create } from "@bufbuild/protobuf";
import { expect, test } from "vitest";
import { DeleteRangeRequestSchema } from "../../src/protocol/generated/etcd_pb.js";
import { EntryKind } from "../../src/raft/durable.js";
import { simulate } from "../script.js";
import { consulIn } from "./consul.fixture.js";
import { beginPut, track } from "./scenario.fixture.js";

// One key that is rewritten for ever must not fill the memory, and nobody should have to ask.
test("history is compacted by size, alike on every member, and no further than needed", () =>
  simulate({ settings: { historyMaxBytes: 50_000, historyMaxAgeMs: 0 } }, async (world) => {
    for (let count = 0; count < 200; count++) await world.put("k", "x".repeat(1000));
    await world.advance(200);
    const { compactRevision } = world.currentLeader.member.state;
    for (const { member } of world.machines) {
      expect(member.state.compactRevision).toBe(compactRevision);
      expect(member.state.historyBytes).toBeLessThanOrEqual(50_000);
      expect(member.state.historyBytes).toBeGreaterThan(25_000);
    }
  }));

// A new leader that began counting again would let history outlive its age at every failover.
test("history is compacted by age, not before, and a change of leader does not put that off", () =>
  simulate({ settings: { historyMaxAgeMs: 10_000 } }, async (world) => {
    await world.put("k", "first");
    const aged = await world.put("k", "second");
    await world.advance(5000);
    await world.stop(await world.leader());
    await world.put("k", "recent");
    await world.advance(4900);
    expect(world.ledger.state.compactRevision).toBe(0n);
    await world.advance(1200);
    expect(world.ledger.state.compactRevision).toBe(aged);
  }));

// A full store that refused renewals would cost every holder its lock, and one that refused deletes
// could never be emptied.
test("the quota refuses puts and grants, but no renewal, revoke or delete", () =>
  simulate({ settings: { quotaBytes: 10_000 } }, async (world) => {
    const [via] = world.others(await world.leader());
    const [kept, revoked] = [await world.grant(60), await world.grant(60)];
    await world.put("large", "x".repeat(20_000), { via });
    await expect(world.put("k", "v", { via })).rejects.toMatchObject({ reason: "no-space" });
    await expect(world.grant(60, { via })).rejects.toMatchObject({ reason: "no-space" });
    expect(via.member.status()).toMatchObject({ problems: [], warnings: [expect.stringContaining("quota")] });

    expect(await world.settle(via.member.renew(kept))).toBe(60);
    await world.revoke(revoked, { via });
    const value = create(DeleteRangeRequestSchema, { key: Buffer.from("large") });
    await world.settle(via.member.write({ case: "deleteRange", value }));
    await world.put("k", "v", { via });
    expect(via.member.status().warnings).toEqual([]);
  }));

test("writes in flight on all members pass the quota by 2% and one each at most, and overwrites are not refused", () =>
  simulate({ settings: { quotaBytes: 100_000 } }, async (world) => {
    const burst = async (keyOf) => {
      const puts = Array.from({ length: 180 }, (_, at) =>
        track(beginPut(world.machines[at % 3], keyOf(at), "x".repeat(1000))),
      );
      await world.advance(1000);
      return new Set(puts.map(({ outcome }) => outcome));
    };
    expect(await burst(() => "same")).toEqual(new Set(["done"]));
    expect(await burst((at) => `k${at}`)).toEqual(new Set(["done", "no-space"]));
    expect(world.ledger.state.liveBytes).toBeGreaterThanOrEqual(100_000);
    expect(world.ledger.state.liveBytes).toBeLessThan(102_000 + 3 * 1200);
  }));

test("leases and sessions share a limit, which refuses no renewal and no revoke", () =>
  simulate({ settings: { leasesMax: 2 } }, async (world) => {
    const { ask, ok, session } = consulIn(world);
    const [lease, id] = [await world.grant(60), await session({ TTL: "60s" })];
    await expect(world.grant(60)).rejects.toMatchObject({ reason: "too-many-leases" });
    expect(await ask("PUT session/create")).toMatchObject({ status: 429 });
    await ok(`PUT session/renew/${id}`);
    expect(await world.settle(world.currentLeader.member.renew(lease))).toBe(60);
    await world.put("k", "v", { lease });
    await world.revoke(lease);
    await session();
  }));

// A member that skipped what a later release wrote would differ from the others without knowing.
test.each([
  ["kind", 200, Uint8Array.of()],
  ["command", EntryKind.COMMAND, Uint8Array.of(0xfa, 0x07, 0)],
])("an entry of an unknown %s halts the member, also after a restart", (_, kind, data) =>
  simulate({ members: 0 }, async (world) => {
    // The checkers understand this entry no better.
    world.observers.length = 0;
    const [machine] = world.addFounders(1);
    machine.start();
    await world.converge();
    const { log, term } = machine.member.raft;
    const index = log.lastIndex + 1;
    log.append({ index, term, kind, data });
    for (let start = 0; start < 2; start++) {
      machine.start();
      await world.until(() => machine.haltedBy !== undefined, 2000);
      expect(machine.haltedBy.message).toMatch(new RegExp(`entry ${index} .* later release.* Upgrade`));
    }
  }),
);
