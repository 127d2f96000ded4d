import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { reserveAddress, ServerProcess } from "../../../harness/servers.js";
import { until } from "../../../harness/until.js";
import { openTarget } from "../../../src/client/engines/etcd/target.js";
import { KV, Maintenance } from "../../../src/protocol/generated/etcd_pb.js";
import { FIRST_KEY, Pager } from "../../../src/tools/doctor/etcd/pages.js";
import { withSession } from "../../../src/tools/doctor/etcd/session.js";
import { etcdctl, ok, tenure } from "../../support/commands.js";
import { clusterOf, doctor, expectHealthyUnderLoad, fill, findingsOf } from "../../support/doctor.js";
import { call, pair } from "../../support/members.js";

const statusOf = async (member) => (await call(member, Maintenance.method.status)).response;

/** Stops a member, edits its database file, and starts it again. */
async function damage(member, edit) {
  // Once it has served a linearizable read, it has applied all that was written.
  await ok(etcdctl(member, "get", "x"));
  await member.kill("SIGTERM");
  const path = join(member.directory.path, "member/snap/db");
  const file = readFileSync(path);
  edit(file);
  writeFileSync(path, file);
  await member.start();
}

/** Freed pages hold old copies of a value, so the same byte is changed in each. */
const changeByte = (text) => (file) => {
  expect(file.includes(text)).toBe(true);
  for (let at = file.indexOf(text); at >= 0; at = file.indexOf(text)) file[at + 3] ^= 1;
};

test("one changed byte in a member's database: doctor names the member and the key", async () => {
  const [a, b, c] = await clusterOf("etcd", 3);
  await fill(a, 500, (n) => (n === 321 ? "the secret" : `value ${n}`));
  // A new cluster writes its version to the log by itself, up to some seconds after it forms.
  await until(async () => {
    const { etcdserver, etcdcluster } = await (await fetch(`${a.url}/version`)).json();
    return etcdcluster === etcdserver.replace(/\d+$/, "0");
  });
  const before = await statusOf(a);
  expect(await doctor(a)).toMatchObject({ verdict: "healthy", engine: "etcd", findings: [] });
  expect((await statusOf(a)).raftIndex, "doctor writes nothing to the log").toBe(before.raftIndex);

  await damage(b, changeByte("the secret"));
  const report = await doctor(c);
  expect(findingsOf(report)).toEqual(["keys-differ b"]);
  expect(report.findings[0].keys).toEqual([
    { key: "key/321", detail: "one value on a and c; another value on b" },
  ]);
  const { stdout } = await tenure(b, "doctor");
  expect(stdout).toContain("b differs from the majority in 1 key");
  expect(stdout + JSON.stringify(report)).not.toContain("secret");

  await call(a, KV.method.put, pair("key/321", "written again"));
  const later = await doctor(a);
  expect(findingsOf(later)).toEqual(["history-differs b"]);
  expect(later.findings[0].keys).toMatchObject([{ key: "key/321" }]);
});

test("incident B: one Raft index and two revisions", async () => {
  const [a, , c] = await clusterOf("etcd", 3);
  await fill(a, 10);
  await ok(etcdctl(c, "get", "x"));
  await c.kill("SIGTERM");
  const path = join(c.directory.path, "member/snap/db");
  const old = readFileSync(path);
  await c.start();
  for (const key of ["lost/1", "lost/2"]) await call(a, KV.method.put, pair(key, "v"));
  await ok(etcdctl(c, "get", "x"));
  await c.kill("SIGTERM");
  // The old data, with a claim to have applied the later entries.
  const index = (await statusOf(a)).raftIndex;
  const field = "consistent_index";
  for (let at = old.indexOf(field); at >= 0; at = old.indexOf(field, at + 1))
    old.writeBigUInt64BE(index, at + field.length);
  writeFileSync(path, old);
  await c.start();

  const report = await doctor(a);
  expect(findingsOf(report)).toEqual(["revisions-differ c", "keys-differ c"]);
  expect(report.findings[1].keys.map(({ key }) => key)).toEqual(["lost/1", "lost/2"]);
});

test("no false alarm under load, with a learner too; then a member that hangs", async () => {
  const members = await clusterOf("etcd", 3, ["--strict-reconfig-check=false"]);
  await expectHealthyUnderLoad(members);

  const address = await reserveAddress("d");
  await ok(etcdctl(members[0], "member", "add", "d", "--learner", "--peer-urls", address.peerUrl));
  const initial = [...members, address].map(({ name, peerUrl }) => `${name}=${peerUrl}`).join();
  const learner = new ServerProcess("etcd", address, [
    "--initial-cluster",
    initial,
    "--initial-cluster-state",
    "existing",
  ]);
  onTestFinished(() => learner.remove());
  learner.spawn();
  await until(async () => (await statusOf(learner))?.isLearner);
  await expectHealthyUnderLoad(members);
  expect((await doctor(members[0])).members[3]).toMatchObject({
    name: "d",
    role: "learner",
    verdict: "healthy",
  });
  expect(findingsOf(await doctor(learner))).toEqual(["bad-endpoint"]);

  learner.freeze();
  const report = await doctor(members[0]);
  expect([report.verdict, findingsOf(report)]).toEqual(["unknown", ["unreachable d"]]);
}, 180_000);

test("the alarm of a full quota", async () => {
  const [a] = await clusterOf("etcd", 1, ["--quota-backend-bytes", "1000000"]);
  await until(async () => (await call(a, KV.method.put, pair("k", "v".repeat(50_000)))).status !== 0);
  await until(async () => (await statusOf(a)).errors.length > 0);
  const report = await doctor(a);
  expect(findingsOf(report)).toContain("alarm a");
  expect(report.members[0].quotaBytes).toBe(1_000_000);
});

test("large values after small ones are read in smaller pages", async () => {
  const [a] = await clusterOf("etcd", 1);
  await fill(a, 16);
  for (let n = 0; n < 26; n++) await call(a, KV.method.put, pair(`large/${n}`, "v".repeat(1_400_000)));
  const lengths = await withSession(await openTarget([a.url]), 50_000, async (session) => {
    const pager = new Pager(session.open(a.url));
    const pages = [await pager.read(FIRST_KEY, 0n)];
    while (pages.at(-1).last) pages.push(await pager.read(`${pages.at(-1).last}\0`, 0n));
    return pages.map(({ kvs }) => kvs.length);
  });
  expect(lengths).toEqual([16, 4, ...Array(11).fill(2)]);
});
