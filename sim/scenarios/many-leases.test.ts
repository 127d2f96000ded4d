// Short entries that do much must not add up to a long turn of the event loop.
import { expect, test, vi } from "vitest";
import { EXPIRY_KEYS_MAX } from "../../src/member/leases/maintenance.js";
import { grant, put, txn } from "../../src/state/state.fixture.js";
import { simulate } from "../script.js";

test("leases that run out together with many keys end in separate entries", () =>
  simulate({ members: 1 }, async (world) => {
    const { member } = await world.leader();
    const sizes = [EXPIRY_KEYS_MAX + 1, EXPIRY_KEYS_MAX - 1, 1, 1];
    const writes = sizes.flatMap((size, at) => {
      const lease = BigInt(at + 1);
      const puts = Array.from({ length: size }, (_, key) => put(`${at}/k${key}`, "", { lease }));
      return [grant(lease, 2n), txn(...puts)];
    });
    for (const each of writes.filter((each) => each.case === "grantLease")) void member.write(each);
    for (const each of writes.filter((each) => each.case === "txn")) await world.settle(member.write(each));
    const applied = vi.spyOn(member.state, "apply").mock.calls;
    await world.until(() => member.status().leases === 0);
    const expiries = applied.map(([, each]) => each).filter((each) => each.case === "expireLeases");
    expect(expiries.map(({ value }) => value.leases.map(({ id }) => id))).toEqual([[1n], [2n, 3n], [4n]]);
  }));

// After a failover every client renews at once.
test("a burst of renewals is applied over several turns", () =>
  simulate({ members: 1 }, async (world) => {
    const { member } = await world.leader();
    const lease = await world.grant(60);
    const applied = vi.spyOn(member.state, "apply").mock.calls;
    const countsByTurn = new Set();
    const renewals = Promise.all(Array.from({ length: 8000 }, () => member.renew(lease)));
    await world.until(() => countsByTurn.add(applied.length).has(8));
    expect([...countsByTurn]).toEqual([0, 3, 6, 8]);
    expect(new Set(await world.settle(renewals))).toEqual(new Set([60]));
  }));
