import { expect, test } from "vitest";
import { Lease } from "../../src/wire/generated/etcd_pb.js";
import { TOKEN_TTL_MS } from "../gate.js";
import { simulate } from "../script.js";
import { BAD_TOKEN, callsIn, open, ROOT } from "./auth.fixture.js";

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
