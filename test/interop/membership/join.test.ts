import { expect, onTestFinished, test } from "vitest";
import { startServer } from "../../../harness/servers.js";
import { until } from "../../../harness/until.js";
import { joined, logged, respawn, rolesAt, start } from "../../support/commands.js";
import { failureOf, freeUrl, prepared, started, statusOf } from "../../support/members.js";

test("one member grows to three by --join, which is harmless to repeat", async () => {
  const [a] = await started(1);
  const b = await joined("b", a);
  const c = await joined("c", b);
  await until(() => logged([a, b, c], "autopilot promotes").length === 2);
  for (const evidence of logged([a, b, c], "autopilot promotes")) {
    expect(evidence.neededMs).toBe(10_000);
    expect(evidence.caughtUpForMs).toBeGreaterThan(10_000);
  }
  await until(async () => (await rolesAt(a)).c === "voter");
  const { members, configurationVersion } = await statusOf(a);
  expect(members.map(({ role }) => role)).toEqual(["voter", "voter", "voter"]);

  // The member that c names is down, and c does not need it.
  await Promise.all([b.kill(), c.kill()]);
  await start(c);
  await start(b);
  expect(await statusOf(b)).toMatchObject({ members, configurationVersion });
});

test("--join waits for a cluster that is not up yet, and can be stopped meanwhile", async () => {
  const a = await prepared("a");
  const b = respawn(await prepared("b", ["--join", `${await freeUrl()},${a.url}`]));
  await until(() => logged(b, "cannot join yet").length === 2);
  expect(logged(b, "cannot join yet")[1].cause).toBe(`${a.url}: ECONNREFUSED`);
  expect(await b.kill("SIGTERM")).toEqual([0, null]);

  respawn(b);
  await a.start();
  await b.healthy();
  expect(Object.keys(await rolesAt(b))).toEqual(["a", "b"]);
});

test("a wrong --join URL, or a name that is taken, is refused with the reason", async () => {
  const [a] = await started(1);
  const etcd = await startServer("etcd");
  onTestFinished(() => etcd.remove());
  const cases = [
    [await prepared("b", ["--join", etcd.url]), 1, "is not the client port of a Tenure member"],
    [await prepared("b", ["--join", a.peerUrl]), 1, "is not the client port of a Tenure member"],
    [await prepared("a", ["--join", a.url]), 1, "has the name a. Choose another"],
    [await prepared("b", ["--join", "nowhere"]), 2, "is not a URL"],
    [await prepared("b", ["--non-voter"]), 2, "needs a cluster to enter"],
  ];
  for (const [member, code, text] of cases) {
    expect(await failureOf(respawn(member))).toEqual({ code, message: expect.stringContaining(text) });
  }

  // Behind a load balancer a member may reach itself now and then, so it says why and keeps trying.
  const b = await prepared("b");
  b.command.push("--join", b.url);
  respawn(b);
  const { cause } = await until(() => logged(b, "cannot join yet")[0]);
  expect(cause).toContain("b is not in a cluster yet");
  expect(await rolesAt(a)).toEqual({ a: "voter" });
});
