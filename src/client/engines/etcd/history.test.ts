import { expect, test } from "vitest";
import { Addresses } from "../addresses.js";
import { History } from "./history.js";

const identity = (run) => ({ cluster: 1n, member: 2n, revision: 5n, term: 1n, run, lacksRevision: false });

async function named(...found) {
  const addresses = new Addresses(["name"], undefined, async () => found);
  await addresses.refresh();
  return addresses;
}

test.each([
  ["::1", undefined],
  ["127.0.0.2", true],
])("a new run of the member that was at 127.0.0.1, found at %s, is a copy: %s", async (address, copy) => {
  const { endpoints } = await named("127.0.0.1", address);
  const history = new History();
  history.admit(endpoints[0], identity(1n));
  history.use(identity(1n));
  expect(history.judge(endpoints[1])(identity(2n), endpoints)?.replaced).toBe(copy);
});

test("one IPv6 address speaks for a name beside one IPv4 address, but not beside three", async () => {
  const most = async (...found) => (await named("::1", ...found)).most(({ address }) => address === "::1");
  expect([await most("10.0.0.1"), await most("10.0.0.1", "10.0.0.2", "10.0.0.3")]).toEqual([true, false]);
});
