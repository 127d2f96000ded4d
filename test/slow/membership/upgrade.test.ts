import { expect, test } from "vitest";
import { TENURE } from "../../../harness/servers.js";
import { until } from "../../../harness/until.js";
import { FEATURE_LEVEL, VERSION } from "../../../src/base/version.js";
import { logged, ok, respawn, rolesAt, settled, start, tenure } from "../../support/commands.js";
import { failureOf, keysUnder, prepared, started, statusOf } from "../../support/members.js";
import { buildNextRelease, NEXT } from "./next-release.js";

async function stopAndInstall(member, release) {
  expect(await member.kill("SIGTERM")).toEqual([0, null]);
  member.command[1] = release;
}

const tooOld = ({ name }) => ({
  code: 1,
  message: expect.stringContaining(
    `${name} runs Tenure ${VERSION}, whose feature level is ${FEATURE_LEVEL}, and the cluster is at level ${NEXT.featureLevel}`,
  ),
});

test("a rolling upgrade raises the level after the last member, and then keeps old builds out", async () => {
  const next = buildNextRelease();
  const members = await started(3);
  const [a, b, c] = members;
  const roll = async (member, release) => {
    await until(async () => (await tenure(members, "status", "--safe-to-stop", member.name)).code === 0);
    await stopAndInstall(member, release);
    await start(member);
  };

  // Until the last is upgraded, a member can go back.
  for (const [member, release] of [
    [a, next],
    [a, TENURE],
    [b, next],
    [c, next],
  ]) {
    await roll(member, release);
    expect(await keysUnder(member, "s")).toEqual(new Map());
    expect((await statusOf(member)).featureLevel).toBe(FEATURE_LEVEL);
  }
  const mixed = JSON.parse(await ok(tenure(a, "status", "--json")));
  expect(mixed.members.map(({ version }) => version)).toEqual([VERSION, NEXT.version, NEXT.version]);

  await roll(a, next);
  for (const member of members) {
    await until(async () => (await keysUnder(member, "s")).size === 3);
    expect((await statusOf(member)).featureLevel).toBe(NEXT.featureLevel);
  }

  await stopAndInstall(c, TENURE);
  expect(await failureOf(respawn(c))).toEqual(tooOld(c));
  const d = await prepared("d", ["--join", a.url]);
  expect(await failureOf(respawn(d))).toEqual(tooOld(d));
  const e = await prepared("e", ["--initial-cluster-state", "existing"]);
  e.command.push("--initial-cluster", `a=${a.peerUrl},e=${e.peerUrl}`);
  await ok(tenure(a, "member", "add", "e", "--peer-urls", e.peerUrl));
  expect(await failureOf(respawn(e))).toEqual(tooOld(e));
  expect((await statusOf(a)).featureLevel).toBe(NEXT.featureLevel);

  c.command[1] = next;
  await start(c);
  expect((await keysUnder(c, "s")).size).toBe(3);
}, 120_000);

test("a member that went back to an old build while it was down is refused at the door", async () => {
  const next = buildNextRelease();
  const members = await started(3);
  const [a, b, c] = members;
  const d = await prepared("d", ["--join", a.url, "--non-voter"]);
  d.command[1] = next;
  await start(d);
  await stopAndInstall(d, TENURE);
  for (const member of members) {
    await settled(members);
    await stopAndInstall(member, next);
    await start(member);
  }
  await until(async () => (await keysUnder(c, "s")).size === 3);

  expect(await failureOf(respawn(d))).toEqual(tooOld(d));
  await until(() => logged(members, `turned a peer away: d runs Tenure ${VERSION}`).length > 0);
  expect((await rolesAt(b)).d).toBe("non-voter");
});

test("a release that writes its new entry too early halts an old member, which skips nothing", async () => {
  const [a] = await started(1);
  const b = await prepared("b", ["--join", a.url]);
  b.command[1] = buildNextRelease(FEATURE_LEVEL);
  b.spawn();
  expect(await failureOf(a)).toEqual({ code: 1, message: expect.stringContaining("by a later release") });
});
