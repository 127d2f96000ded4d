// Real processes, whose memory is changed from outside.
import { randomUUID } from "node:crypto";
import { readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { flipInMemory } from "../../harness/memory.js";
import { startCluster, TENURE } from "../../harness/servers.js";
import { until } from "../../harness/until.js";
import { ROOT, secured } from "../support/auth.js";
import {
  clientOf,
  etcdctl,
  logged,
  ok,
  refused,
  respawn,
  run,
  settled,
  tenure,
  urlsOf,
} from "../support/commands.js";
import { restartFaulty } from "../support/faulty.js";
import { get, leaderOf, MANY_STARTS, statusOf } from "../support/members.js";
import { scratchDirectory } from "../support/scratch.js";

async function holding(value) {
  const { members, remove } = await startCluster("tenure", 3, ["--scrub-interval", "1s"]);
  onTestFinished(remove);
  await settled(members);
  await (await clientOf(members)).kv.put("victim", value);
  for (const member of members) await expectValue(member, value);
  return members;
}

async function expectValue(member, value, key = "victim") {
  expect(await ok(etcdctl(member, "get", key, "--print-value-only"))).toBe(`${value}\n`);
}

const repaired = (member) =>
  until(async () => (await get(member, "/metrics")).body.includes("\ntenure_repairs_total 1\n"));

/** Waits until these members have rebuilt their states, and still differ. */
async function awaitOperator(members) {
  for (const member of members)
    await until(async () => (await get(member, "/health")).body.includes("tenure repair --trust"));
}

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

test("with no majority, a changed byte is put right from the member's own files", MANY_STARTS, async () => {
  const value = randomUUID();
  const [a, b, c] = await holding(value);
  await c.kill("SIGTERM");
  expect(await flipInMemory(a, value)).toBeGreaterThan(0);
  await repaired(a);
  await until(
    async () => (await get(a, "/health")).status === 200 && (await get(b, "/health")).status === 200,
  );
  for (const member of [a, b]) await expectValue(member, value);
  expect((await until(() => logged(a, "what differed from its own files")[0])).keys).toEqual(["victim"]);
  expect((await statusOf(b)).integrity.repairs).toBe(0);
});

test(
  "with no majority, the commands of docs/divergence.md show the alarm and end it",
  MANY_STARTS,
  async () => {
    const value = randomUUID();
    const [a, b, c] = await holding(value);
    expect(await refused(tenure(a, "repair", "--trust", "b"))).toContain("nothing to choose");
    await c.kill("SIGTERM");
    await restartFaulty(a);
    await settled([a, b]);
    await etcdctl(b, "put", "bad", "right");
    await until(async () => (await etcdctl(b, "alarm", "list")).stdout.includes("alarm:CORRUPT"));
    await awaitOperator([a, b]);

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
    const stdout = await ok(run("sh", ["-c", script], { env }));
    expect(stdout).toMatch(/no side is a majority.*Repairing a from b/s);
    await repaired(a);
    await until(async () => (await ok(etcdctl(a, "alarm", "list"))) === "");
    await expectValue(a, "right", "bad");
  },
);

test(
  "in a dispute no client is served, and with auth on the operator can look and choose",
  MANY_STARTS,
  async () => {
    const { members } = await secured("tenure", 2);
    const [a, b] = members;
    const root = ["--user", `${ROOT.user}:${ROOT.password}`];
    await restartFaulty(b);
    await until(async () => (await tenure(a, "status", ...root)).code === 0);
    await etcdctl(a, "put", "bad", "right", ...root);
    await awaitOperator(members);
    await b.kill("SIGKILL");
    respawn(b);
    await until(async () =>
      (await tenure(a, "status", ...root)).stdout.includes("serves no client, as its voters"),
    );
    await awaitOperator(members);

    for (const member of members) {
      const read = await etcdctl(member, "get", "bad", "--consistency=s", "--command-timeout=1s", ...root);
      expect([read.stdout, read.stderr]).toEqual(["", expect.stringContaining("out of service")]);
    }
    const status = await tenure(a, "status", ...root);
    expect([status.code, status.stdout.match(/in dispute/g).length]).toEqual([1, 2]);
    const { findings } = JSON.parse((await tenure(a, "doctor", "--json", ...root)).stdout);
    expect(findings.filter(({ severity }) => severity !== "note")).toMatchObject([
      { code: "keys-differ", keys: [{ key: "bad" }] },
      { code: "no-majority", members: ["a", "b"] },
    ]);

    expect(await refused(tenure(a, "repair", "--trust", "a"))).toContain("--user");
    expect(await ok(tenure(a, "repair", "--trust", "a", ...root))).toContain("Repairing b from a");
    await until(async () => (await get(b, "/health")).status === 200);
    expect(await ok(etcdctl(b, "get", "bad", "--print-value-only", ...root))).toBe("right\n");
  },
);
