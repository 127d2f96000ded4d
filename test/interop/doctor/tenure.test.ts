import { readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { TENURE } from "../../../harness/servers.js";
import { until } from "../../../harness/until.js";
import { KV } from "../../../src/protocol/generated/etcd_pb.js";
import { clientOf, etcdctl, ok, refused, run, settled, tenure } from "../../support/commands.js";
import { clusterOf, doctor, expectHealthyUnderLoad, findingsOf } from "../../support/doctor.js";
import { restartFaulty } from "../../support/faulty.js";
import { call, freeUrl, keysUnder, leaderOf, pair, statusOf } from "../../support/members.js";
import { scratchDirectory } from "../../support/scratch.js";

test("healthy under load; then a member down; then no quorum", async () => {
  const members = await clusterOf("tenure", 3);
  await settled(members);
  await expectHealthyUnderLoad(members);

  await call(members[0], KV.method.put, pair("last", ""));
  for (const member of members) await keysUnder(member, "l");
  const hashes = JSON.parse(await ok(etcdctl(members[0], "endpoint", "hashkv", "--cluster", "-w", "json")));
  expect(hashes.map(({ HashKV }) => HashKV.hash)).toEqual(Array(3).fill(hashes[0].HashKV.hash));
  expect(await ok(etcdctl(members[0], "defrag", "--cluster"))).toMatch(/(Finished defragmenting.*\n){3}/);

  const leader = await leaderOf(members);
  const [first, second] = members.filter((member) => member !== leader);
  await first.kill();
  const degraded = await doctor(second);
  expect(findingsOf(degraded)).toEqual([`tolerance-lost ${first.name}`, `unreachable ${first.name}`]);

  await leader.kill();
  await until(async () => (await statusOf(second)).leader === null);
  expect(findingsOf(await doctor(second))).toEqual(
    expect.arrayContaining(["no-quorum a,b,c", `not-compared ${second.name}`, `unreachable ${leader.name}`]),
  );
}, 180_000);

test("an election's holder and queue, a key with no lease, and the manual's commands", async () => {
  const [a] = await clusterOf("tenure", 1);
  const client = await clientOf(a);
  const { token } = await client.lock("jobs", { id: "web-1" });
  for (const [n, id] of ["web-3", "web\x1b[2J"].entries()) {
    client.lock("jobs", { id }).catch(() => {});
    await until(async () => (await keysUnder(a, "j")).size === n + 2);
  }
  const queue = [{ id: "web-3" }, { id: "web\x1b[2J" }];
  expect(await doctor(a)).toMatchObject({
    ...{ verdict: "healthy", engine: "tenure" },
    elections: [{ name: "jobs", holder: { id: "web-1", token: `${token}` }, queue, waiting: 2 }],
  });

  const page = readFileSync(new URL("../../../docs/doctor.md", import.meta.url), "utf8");
  const script = [...page.matchAll(/^```sh\n(.*?)^```/gms)].map(([, block]) => block).join("");
  const path = scratchDirectory();
  symlinkSync(TENURE, join(path, "tenure"));
  const env = { PATH: `${path}:${process.env.PATH}`, TENURE_ENDPOINTS: a.url };
  const text = await ok(run("sh", ["-ec", script.replaceAll("http://127.0.0.1:2379", a.url)], { env }));
  expect(text).toMatch(/^jobs +web-1 +\d+ +web-3, web\\x1b\[2J$/m);

  await call(a, KV.method.put, pair("jobs/1f", ""));
  expect((await doctor(a)).findings[0]).toMatchObject({
    code: "key-without-lease",
    severity: "problem",
    keys: [{ key: "jobs/1f" }],
  });
});

test("a full quota, another cluster's endpoint, no server, and no time", async () => {
  const [[a], [other]] = await Promise.all([
    clusterOf("tenure", 1, ["--quota-backend-bytes", "2000000"]),
    clusterOf("tenure", 1),
  ]);
  let n = 0;
  await until(async () => (await call(a, KV.method.put, pair(`k${n++}`, "v".repeat(500_000)))).status !== 0);
  expect(findingsOf(await doctor(a))).toEqual(["quota-full a"]);
  expect(findingsOf(await doctor([other, a]))).toEqual(["foreign-endpoint"]);
  expect(findingsOf(await doctor({ url: await freeUrl() }))).toEqual(["bad-endpoint"]);

  other.freeze();
  expect((await doctor(other, "--timeout", "200ms")).findings[0].message).toContain(
    "--timeout of 200 ms ran out",
  );
  expect(await refused(tenure(a, "doctor", "--timeout", "0"), 2)).toContain("--timeout");
});

test("two members that differ: doctor gives the key, and the way to choose", async () => {
  const [a, b] = await clusterOf("tenure", 2);
  await restartFaulty(b);
  await settled([a, b]);
  await call(a, KV.method.put, pair("bad", "right"));
  await until(async () => (await statusOf(a)).integrity.alarms.length === 2);
  for (const member of [a, b])
    await until(async () => (await statusOf(member)).problems.join().includes("tenure repair"));
  const report = await doctor(a);
  expect(report.findings[0]).toMatchObject({
    code: "keys-differ",
    members: ["a", "b"],
    keys: [{ key: "bad" }],
  });
  expect(report.findings.find(({ code }) => code === "no-majority").next).toContain("tenure repair --trust");

  await ok(tenure(a, "repair", "--trust", "a"));
  await until(async () => (await statusOf(b)).integrity.repairs > 0);
  await until(async () => (await doctor(a)).verdict === "healthy");
  expect((await doctor(a)).findings).toContainEqual(
    expect.objectContaining({ code: "diverged-before", members: ["b"] }),
  );
}, 180_000);
