import { expect, test } from "vitest";
import { Lease } from "../../src/protocol/generated/etcd_pb.js";
import { load } from "../../src/state/state.fixture.js";
import { TOKEN_TTL_MS } from "../authenticator.js";
import { simulate } from "../script.js";
import { BAD_TOKEN, callsIn, open, passwordOf, ROOT } from "./auth.fixture.js";

const { leaseGrant, leaseKeepAlive, leaseRevoke } = Lease.method;

const withAnn = (script) =>
  simulate({}, async (world) => {
    const calls = callsIn(world);
    await calls.enable("ann");
    const grant = async (metadata) => ({ ID: (await calls.ok(leaseGrant, { TTL: 6000n }, metadata)).ID });
    await script({ world, grant, ...calls });
  });

test.for(["ann", "root"])("an expired login of %s renews only the leases that it used while valid", (user) =>
  withAnn(async ({ world, grant, call, ok, logIn }) => {
    const old = await logIn(user);
    await world.advance(10);
    const other = await logIn(user);
    const [granted, renewed] = [await grant(old), await grant(other)];
    const unused = [await grant(other), await grant(ROOT)];
    await ok(leaseKeepAlive, renewed, old);
    await ok(leaseKeepAlive, granted, other);
    await world.advance(TOKEN_TTL_MS);
    unused.push(await grant(await logIn(user)));
    for (const machine of world.machines) machine.restart();
    await world.converge();

    for (const via of world.machines) {
      for (const lease of [granted, renewed])
        expect((await ok(leaseKeepAlive, lease, old, via)).TTL).toBe(6000n);
      for (const lease of unused) expect(await call(leaseKeepAlive, lease, old, via)).toBe(BAD_TOKEN);
    }
    // Its holder must still learn that a lease is gone.
    await ok(leaseRevoke, granted, ROOT);
    expect((await ok(leaseKeepAlive, granted, old)).TTL).toBe(0n);
  }),
);

test("a stream of renewals that outlasts its login takes on no further lease", () =>
  withAnn(async ({ world, grant, logIn }) => {
    const [used, unused] = [await grant(ROOT), await grant(ROOT)];
    const stream = open(world.machines[0], leaseKeepAlive, await logIn("ann"), used);
    await world.advance(TOKEN_TTL_MS);
    const { renewedIndex } = world.ledger.state.lease(unused.ID);
    stream.send(used, unused);
    await world.advance(1000);
    expect(stream).toMatchObject({ responses: [used, used], ended: BAD_TOKEN });
    expect(world.ledger.state.lease(unused.ID).renewedIndex).toBe(renewedIndex);
  }));

test("the library renews a new lease, though its stream of renewals was opened by a login that has expired", () =>
  withAnn(async ({ world }) => {
    const { client } = await world.connect("holder", { auth: { user: "ann", password: passwordOf("ann") } });
    const first = await world.settle(client.lock("ann/first", { ttl: 5000 }));
    await world.advance(TOKEN_TTL_MS + 5000);
    const second = await world.settle(client.lock("ann/second", { ttl: 5000 }));
    await world.advance(20_000);
    expect([first.held, second.held]).toEqual([true, true]);
  }));

test.for([1, 2])(
  "a lease records its logins from feature level 2, and snapshots keep them (level %i)",
  (featureLevel) =>
    simulate({ members: 1, featureLevel }, async (world) => {
      const { ok, logIn, enable } = callsIn(world);
      await enable("ann");
      const { ID } = await ok(leaseGrant, { TTL: 60n }, await logIn("ann"));
      await ok(leaseKeepAlive, { ID }, await logIn("root"));
      const { state } = world.machines[0].member;
      const { grantedBy, renewedBy } = state.lease(ID);
      expect([grantedBy > 0, renewedBy > 0]).toEqual([featureLevel === 2, featureLevel === 2]);
      expect(load(state.snapshot()).lease(ID)).toEqual(state.lease(ID));
    }),
);
