import { expect, test } from "vitest";
import { holding, scriptedWorld } from "../client.fixture.js";

/** One name, whose addresses are the names of the scripted members. */
function named(addresses) {
  const dns = { addresses, lookups: 0 };
  const resolve = async () => {
    dns.lookups++;
    if (!dns.addresses) throw new Error("the name server is down");
    return dns.addresses;
  };
  return { dns, settings: { endpoints: ["name"], resolve } };
}

test("a 2 s tenure outlives the silence of a name's first address, while the name cannot be looked up", async () => {
  const { dns, settings } = named(["a", "b", "c"]);
  const { time, members, tenure } = await holding({ ttl: 2000 }, 3, settings);
  members[0].silent = true;
  dns.addresses = undefined;
  await time.advance(20_000);
  expect(tenure.held).toBe(true);
});

test("a name is looked up again while nothing serves, and its old addresses are left alone", async () => {
  const { dns, settings } = named(["a", "b"]);
  const { time, members, tenure, reset } = await holding({}, 4, settings);
  members[0].down = members[1].down = members[2].down = true;
  reset(members[0]);
  await time.advance(2000);
  dns.addresses = ["b", "c"];
  await time.advance(1500);
  const { dials } = members[0];
  await time.advance(1000);
  dns.addresses = ["c", "d"];
  await time.settle(tenure.kv.put("k", "v"), 1200);
  expect(members[0].dials).toBe(dials);
  expect(dns.lookups).toBeLessThan(20);
});

test("addresses of two clusters behind one name are refused", async () => {
  const { members, connect } = scriptedWorld(2, named(["a", "b"]).settings);
  members[1].clusterId = 2n;
  await expect(connect()).rejects.toThrow("different clusters (name at a to 1, name at b to 2)");
});

test.each([
  [["a", "b", "c"], true],
  [["a", "::b"], false],
])(
  "of the addresses %s only the first answers, as another cluster: the tenure stands: %s",
  async (addresses, held) => {
    const { time, members, tenure, reset } = await holding({}, 3, named(addresses).settings);
    members[0].clusterId = 2n;
    members[1].down = members[2].down = true;
    reset(members[0]);
    await time.advance(2000);
    expect(tenure.held).toBe(held);
  },
);
