import { join } from "node:path";
import { expect, test } from "vitest";
import { systemClock } from "../../../src/base/clock.js";
import { openTarget } from "../../../src/client/engines/etcd/target.js";
import { KV, Lease } from "../../../src/protocol/generated/etcd_pb.js";
import { inMemory } from "../../../src/server/backup/file.fixture.js";
import { checkBackup } from "../../../src/server/backup/file.js";
import { StateLoader } from "../../../src/state/loader.js";
import { importEtcd } from "../../../src/tools/backup/import.js";
import { everything, restored, snapshot, snapshotJson, startedEtcd } from "../../support/backup.js";
import { etcdctl, ok, refused } from "../../support/commands.js";
import { call, pair } from "../../support/members.js";
import { scratchDirectory } from "../../support/scratch.js";

async function fill(etcd, transactions) {
  for (let count = 0; count < transactions; count++) {
    const success = Array.from({ length: 100 }, (_, place) => ({
      request: {
        case: "requestPut",
        value: pair(`key/${(count * 70 + place).toString(36)}`, `${count}`.repeat(99)),
      },
    }));
    await call(etcd, KV.method.txn, { success });
  }
}

test("an import keeps etcd's keys, revisions, versions and leases", async () => {
  const etcd = await startedEtcd();
  const file = join(scratchDirectory(), "backup");
  expect(await snapshotJson("import", file, "--from", etcd.url)).toMatchObject({ keys: 0, revision: "1" });
  expect(await everything(await restored(file))).toEqual([]);

  for (const ID of [7n, 8n]) await call(etcd, Lease.method.leaseGrant, { ID, TTL: 600n + ID });
  for (const key of [[0], [255, 255], [1]])
    await call(etcd, KV.method.put, {
      key: Uint8Array.from(key),
      value: Buffer.alloc(600_000, key[0]),
      lease: 7n,
    });
  await call(etcd, KV.method.deleteRange, { key: Uint8Array.of(1) });
  await fill(etcd, 40);
  const expected = await everything(etcd);
  expect(await snapshotJson("import", file, "--from", etcd.url)).toMatchObject({
    ...{ keys: expected.length, leases: 2, revision: "45" },
    source: expect.stringMatching(/^etcd 3\./),
  });

  const member = await restored(file);
  expect(await everything(member)).toEqual(expected);
  for (const ID of [7n, 8n]) {
    const { response } = await call(member, Lease.method.leaseTimeToLive, { ID });
    expect(response.grantedTTL).toBe(600n + ID);
  }
  await call(member, Lease.method.leaseRevoke, { ID: 7n });
  expect(await everything(member)).toEqual(expected.slice(1, -1));

  await ok(etcdctl(etcd, "snapshot", "save", `${file}.db`));
  expect(await refused(snapshot("restore", `${file}.db`, "--data-dir", `${file}.x`))).toContain(
    "snapshot import",
  );
  expect(await refused(snapshot("save", file, "--endpoints", etcd.url))).toContain("snapshot import");
});

/** Imports, and runs `meddle` before each call that etcd gets. */
async function importWhile(etcd, meddle) {
  const target = await openTarget([etcd.url]);
  const dial = (origin) => {
    const connection = target.dial(origin);
    const delayed = (path, ...rest) => {
      void Promise.resolve(meddle(path.split("/").at(-1))).then(() => connection.call(path, ...rest));
      return { cancel() {} };
    };
    return { ...connection, call: delayed };
  };
  const parts = [];
  let restarts = 0;
  await importEtcd(
    { target: { ...target, dial }, clock: systemClock, signal: new AbortController().signal },
    { write: (bytes) => parts.push(bytes), restart: () => parts.splice(0) },
    () => restarts++,
  );
  const backup = await checkBackup(inMemory(Buffer.concat(parts)), "backup");
  const loader = new StateLoader();
  for await (const chunk of backup.chunks()) loader.add(chunk);
  return { summary: backup.summary, state: loader.finish(), restarts };
}

test("an import stays at one revision while etcd is written, compacted and loses leases", async () => {
  const etcd = await startedEtcd();
  await fill(etcd, 2);
  await call(etcd, Lease.method.leaseGrant, { ID: 7n, TTL: 600n });
  await call(etcd, KV.method.put, { ...pair("leased", "v"), lease: 7n });
  let writes = 0;
  const write = async () => (await call(etcd, KV.method.put, pair(`z${writes++}`, ""))).response.header;
  const compact = async () => call(etcd, KV.method.compact, { revision: (await write()).revision });

  const ended = await importWhile(etcd, async (name) => {
    if (name === "LeaseLeases") await call(etcd, Lease.method.leaseRevoke, { ID: 7n });
    await write();
  });
  expect(ended.summary.keys).toBe(BigInt((await everything(etcd, ended.summary.revision)).length));
  expect(ended.state.lease(7n).ttlSeconds).toBe(1);
  expect(ended.state.leaseKeys(7n)).toHaveLength(1);

  let ranges = 0;
  const again = await importWhile(etcd, (name) => name === "Range" && ++ranges === 4 && compact());
  expect(again.restarts).toBe(1);
  expect(again.summary.keys).toBe(BigInt((await everything(etcd)).length));
  await expect(importWhile(etcd, (name) => name === "Range" && compact())).rejects.toThrow("5 times");
});
