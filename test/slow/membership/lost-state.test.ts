import { cpSync } from "node:fs";
import { expect, test } from "vitest";
import { until } from "../../../harness/until.js";
import { joined, ok, respawn, rolesAt, settled, start, tenure, wipe } from "../../support/commands.js";
import { failureOf, keysUnder, leaderOf, started, statusOf } from "../../support/members.js";
import { scratchDirectory } from "../../support/scratch.js";

const gaveUp = (cause, { name }) => ({
  code: 1,
  message: expect.stringMatching(new RegExp(`${cause}.*\`tenure member remove ${name}\`.*--join CLIENT_URL`)),
});

test("two of three have a write, one of them is wiped and the other is down", async () => {
  const [a, b, c] = await started(3);
  await c.kill("SIGTERM");
  await ok(tenure([a, b], "put", "key", "acknowledged"));
  await Promise.all([a.kill(), b.kill()]);
  wipe(b);

  respawn(c);
  expect(await failureOf(respawn(b))).toEqual(gaveUp("wiped or replaced", b));
  expect((await statusOf(c)).leader).toBe(null);
  await start(a);
  expect(await keysUnder(c, "k")).toEqual(new Map([["key", "acknowledged"]]));

  await ok(tenure([a, c], "member", "remove", "b"));
  wipe(b);
  b.command.splice(b.command.indexOf("--initial-cluster"), 2, "--join", a.url);
  await start(b);
  expect(await keysUnder(b, "k")).toEqual(new Map([["key", "acknowledged"]]));
});

test("in a cluster that grew by --join, neither a wiped first member nor a wiped joiner serves", async () => {
  const [a] = await started(1);
  const [b, c] = [await joined("b", a), await joined("c", a)];
  await settled([a, b, c]);
  for (const name of ["b", "c"]) await ok(tenure(a, "member", "promote", name));

  await c.kill();
  const own = scratchDirectory();
  c.command.push("--data-dir", own);
  expect(await failureOf(respawn(c))).toEqual(gaveUp("without its data", c));
  c.command.splice(-2);
  await start(c);

  await a.kill();
  wipe(a);
  // The others must still be trying to reach it after a long silence.
  await until(async () => {
    const { survey, members } = await statusOf(b).then((own) => (own.survey ? own : statusOf(c)));
    return survey?.members[members[0].id].silentMs > 3000;
  });
  expect(await failureOf(respawn(a))).toEqual(gaveUp("wiped or replaced", a));
  expect(await rolesAt(b)).toEqual({ a: "voter", b: "voter", c: "voter" });
});

test("a wiped first member that founded a cluster while the others were down halts once they reach it", async () => {
  const [a] = await started(1);
  const b = await joined("b", a);
  await Promise.all([a.kill(), b.kill()]);
  wipe(a);
  await start(a);
  respawn(b);
  expect(await failureOf(a)).toEqual(gaveUp("wiped", a));
  await b.kill();
  expect(await failureOf(respawn(a))).toEqual(gaveUp("wiped", a));
});

test("a member that is put back from an old copy halts, and does not start again", async () => {
  const members = await started(3);
  const leader = await leaderOf(members);
  const member = members.find((each) => each !== leader);
  const copy = scratchDirectory();
  await member.kill("SIGTERM");
  cpSync(member.directory.path, copy, { recursive: true });
  await start(member);
  await ok(tenure(member, "put", "key", "after the copy"));
  const { id } = await statusOf(member);
  await until(async () => (await statusOf(leader)).survey.members[id].lag === 0);

  await member.kill();
  wipe(member);
  cpSync(copy, member.directory.path, { recursive: true });
  expect(await failureOf(respawn(member))).toEqual(gaveUp("is an old copy", member));
  expect(await ok(tenure(leader, "status"))).toContain("is an old copy");

  // A new leader could not tell, so the directory has to remember.
  await leader.kill();
  expect(await failureOf(respawn(member))).toEqual(gaveUp("is an old copy", member));
});
