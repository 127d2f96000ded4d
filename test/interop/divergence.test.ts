// Real processes, whose memory is changed from outside.
import { randomUUID } from "node:crypto";
import { readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { get, leaderOf, MANY_STARTS, statusOf, until } from "../server/harness.js";
import { flipInMemory } from "../support/memory.js";
import { scratchDirectory } from "../support/scratch.js";
import { startCluster, TENURE } from "../support/servers.js";
import {
  clientOf,
  etcdctl,
  logged,
  ok,
  refused,
  run,
  settled,
  tenure,
  urlsOf,
} from "./membership/harness.js";

async function holding(value) {
  const { members, remove } = await startCluster("tenure", 3, ["--scrub-interval", "1s"]);
  onTestFinished(remove);
  await settled(members);
  await (await clientOf(members)).kv.put("victim", value);
  for (const member of members) await expectValue(member, value);
  return members;
}

async function expectValue(member, value) {
  expect(await ok(etcdctl(member, "get", "victim", "--print-value-only"))).toBe(`${value}\n`);
}

const repaired = (member) =>
  until(async () => (await get(member, "/metrics")).body.includes("\ntenure_repairs_total 1\n"));

test("a changed byte in the leader's memory is repaired while a client writes", MANY_STARTS, async () => {
  const value = randomUUID();
  const members = await holding(value);
  const client = await clientOf(members);
  const leader = await leaderOf(members);
  expect(await flipInMemory(leader, value)).toBeGreaterThan(0);
  let done = false;
  const writing = until(async () => {
    // One that the leader had taken when it withdrew has an unknown outcome.
    await client.kv.put("other", "x").catch((error) => expect(error.name).toBe("UnknownOutcomeError"));
    return done;
  });
  await repaired(leader);
  done = true;
  await writing;

  await expectValue(leader, value);
  const { keys, path } = await until(() => logged(leader, "what differed")[0]);
  expect(keys).toEqual(["victim"]);
  expect(readFileSync(path, "utf8")).toContain(value);
  expect(leader.output).not.toContain(value.slice(1));
  const repairs = await Promise.all(members.map(async (each) => (await statusOf(each)).integrity.repairs));
  expect(repairs).toEqual(members.map((each) => Number(each === leader)));
});

test(
  "with no majority, the commands of docs/divergence.md show the alarm and end it",
  MANY_STARTS,
  async () => {
    const value = randomUUID();
    const [a, b, c] = await holding(value);
    expect(await refused(tenure(a, "repair", "--trust", "b"))).toContain("nothing to choose");
    await c.kill("SIGTERM");
    expect(await flipInMemory(a, value)).toBeGreaterThan(0);
    await until(async () => (await etcdctl(b, "alarm", "list")).stdout.includes("alarm:CORRUPT"));

    const page = readFileSync(new URL("../../docs/divergence.md", import.meta.url), "utf8");
    const script = [...page.matchAll(/^```sh\n(.*?)^```/gms)].map(([, block]) => block).join("");
    const path = scratchDirectory();
    symlinkSync(TENURE, join(path, "tenure"));
    const env = {
      PATH: `${path}:${process.env.PATH}`,
      TENURE_ENDPOINTS: urlsOf([a, b]).join(),
      ETCDCTL_ENDPOINTS: b.url,
      ETCDCTL_COMMAND_TIMEOUT: "20s",
    };
    const stdout = await ok(run("sh", ["-ec", script], { env }));
    expect(stdout).toMatch(/no side is a majority.*Repairing a from b/s);
    await repaired(a);
    await expectValue(a, value);
    await until(async () => (await ok(etcdctl(a, "alarm", "list"))) === "");
  },
);
