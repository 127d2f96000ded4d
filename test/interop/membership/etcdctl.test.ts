import { expect, test } from "vitest";
import { until } from "../../../harness/until.js";
import {
  etcdctl,
  joined,
  ok,
  refused,
  respawn,
  rolesAt,
  settled,
  start,
  tenure,
} from "../../support/commands.js";
import { failureOf, freeUrl, prepared, started, statusOf } from "../../support/members.js";

/** Adds a place, and gives the member the flags that etcdctl prints for it. Resolves to its id. */
async function add(through, member, ...flags) {
  const text = await ok(
    etcdctl(through, "member", "add", member.name, "--peer-urls", member.peerUrl, ...flags),
  );
  const [, initial] = /ETCD_INITIAL_CLUSTER="(.*)"/.exec(text);
  member.command.push("--initial-cluster", initial, "--initial-cluster-state", "existing");
  return /Member +(\w+) added/.exec(text)[1];
}

const list = (member) => ok(etcdctl(member, "member", "list"));

test("etcdctl adds, promotes, moves and removes members, starting from one", async () => {
  const [a] = await started(1);
  const [b, c] = [await prepared("b"), await prepared("c")];

  const bId = await add(a, b);
  expect(await list(a)).toContain(`${bId}, unstarted, , ${b.peerUrl}, , false`);
  await a.kill();
  await start(a);
  await ok(etcdctl(a, "put", "alone", "still serving"));
  expect(await refused(etcdctl(a, "member", "add", "x", "--peer-urls", b.peerUrl))).toContain(
    "Peer URLs already exists",
  );
  await start(b);
  await until(async () => (await rolesAt(b)).b === "voter");
  expect(await ok(etcdctl(b, "get", "alone", "--print-value-only"))).toBe("still serving\n");

  const cId = await add(b, c, "--learner");
  expect(await refused(etcdctl(b, "member", "promote", cId))).toContain("in sync with leader");
  await start(c);
  await settled([a, b, c]);
  expect(await list(c)).toContain(`${cId}, started, c, ${c.peerUrl}, ${c.url}, true`);
  await ok(etcdctl(c, "member", "promote", cId));
  expect(await list(c)).toContain(`${cId}, started, c, ${c.peerUrl}, ${c.url}, false`);
  expect(await refused(etcdctl(b, "member", "promote", cId))).toContain("can only promote a learner member");

  const moved = await freeUrl();
  await c.kill("SIGTERM");
  await ok(etcdctl(b, "member", "update", cId, "--peer-urls", moved));
  expect(await list(b)).toContain(`${cId}, started, c, ${moved}, ${c.url}, false`);
  c.command.splice(0, Infinity, ...c.command.map((word) => word.replace(c.peerUrl, moved)));
  await start(c);
  await settled([a, b, c]);

  const { id: aId } = await statusOf(a);
  await ok(etcdctl(a, "member", "remove", aId));
  expect(await a.exited).toEqual([0, null]);
  expect(await refused(etcdctl(b, "member", "remove", aId))).toContain("member not found");
  expect(await refused(etcdctl(b, "member", "update", bId, "--peer-urls", "http://127.0.0.1:0"))).toContain(
    "invalid",
  );
  expect(await rolesAt(b)).toEqual({ b: "voter", c: "voter" });
});

test("--initial-cluster-state existing is refused without a place that was added", async () => {
  const [a] = await started(1);
  const b = await prepared("b", ["--initial-cluster-state", "existing"]);
  b.command.push("--initial-cluster", `a=${a.peerUrl},b=${b.peerUrl}`);
  expect(await failureOf(respawn(b))).toEqual({
    code: 1,
    message: expect.stringMatching(/is not a member of cluster .* --join CLIENT_URL/),
  });
});

test("a non-voter serves, and keeps its role under a new name and address without the flag", async () => {
  const [a] = await started(1);
  const first = await joined("n", a, ["--non-voter"]);
  const { id } = await statusOf(first);
  await ok(tenure(first, "put", "through", "a non-voter"));
  await first.kill();
  await ok(tenure(a, "put", "without", "its vote"));

  const again = await prepared("renamed", ["--data-dir", first.directory.path]);
  await start(again);
  await settled([a, again]);
  expect(await ok(etcdctl(again, "get", "without", "--print-value-only"))).toBe("its vote\n");
  expect(await list(a)).toContain(`${id}, started, renamed, ${again.peerUrl}, ${again.url}, true`);
  expect(await ok(etcdctl(again, "endpoint", "status"))).toContain(", false, true, ");
  expect(await refused(etcdctl(a, "member", "promote", id))).toContain("renamed is a non-voter");
  expect(await refused(etcdctl(a, "move-leader", id))).toContain("bad leader transferee");

  // Even a leader that stops cleanly has nobody to hand over to.
  const { term } = await statusOf(again);
  expect(await a.kill("SIGTERM")).toEqual([0, null]);
  await until(async () => (await statusOf(again)).problems.length > 0);
  expect(await statusOf(again)).toMatchObject({ leader: null, term });
  await start(a);
  expect(await rolesAt(a)).toEqual({ a: "voter", renamed: "non-voter" });
});
