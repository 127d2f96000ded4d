import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { TENURE } from "../../../harness/servers.js";
import { until } from "../../../harness/until.js";
import { KV } from "../../../src/protocol/generated/etcd_pb.js";
import { everything, restored, snapshot, snapshotJson, stateOf } from "../../support/backup.js";
import { clientOf, etcdctl, ok, refused, respawn, run, start, tenure, wipe } from "../../support/commands.js";
import {
  call,
  failureOf,
  freeUrl,
  MANY_STARTS,
  pair,
  prepared,
  started,
  statusOf,
} from "../../support/members.js";
import { scratchDirectory } from "../../support/scratch.js";

const flagsOf = (member, founders) => [
  ...["--name", member.name, "--data-dir", member.directory.path],
  ...["--initial-advertise-peer-urls", member.peerUrl],
  ...["--initial-cluster", founders.map(({ name, peerUrl }) => `${name}=${peerUrl}`).join()],
];

test("an older backup, restored twice at the same addresses, repeats no token", MANY_STARTS, async () => {
  const members = await started(3);
  const file = join(scratchDirectory(), "backup");
  await call(members[0], KV.method.put, pair("k", "saved"));
  await ok(etcdctl(members[1], "snapshot", "save", file));
  const saved = await everything(members[0]);

  const clusters = new Set();
  let lastToken = 0n;
  for (const round of [1, 2, 3]) {
    clusters.add((await call(members[0], KV.method.range, pair("k", ""))).response.header.clusterId);
    const lock = await (await clientOf(members)).lock("job", { ttl: 5000 });
    expect(lock.token).toBeGreaterThan(lastToken);
    lastToken = lock.token;
    await lock.kv.put("k", "lost");
    if (round === 3) break;

    await Promise.all(members.map((member) => member.kill()));
    members.forEach(wipe);
    await Promise.all(members.map((member) => ok(snapshot("restore", file, ...flagsOf(member, members)))));
    await Promise.all(members.map(start));
    for (const member of members) expect(await everything(member)).toEqual(saved);
    const resumed = await etcdctl(members[2], "watch", "k", "--rev", String(lastToken + 2n));
    expect(resumed.stderr).toContain("has been compacted");
    await until(() => !lock.held);
  }
  expect(clusters.size).toBe(3);
  for (const member of members) expect((await statusOf(member)).problems).toEqual([]);
});

test(
  "a survivor's directory brings a cluster back, and the old members are refused",
  MANY_STARTS,
  async () => {
    const [a, b, c] = await started(3);
    const { revision } = (await call(a, KV.method.put, pair("k", "v"))).response.header;
    const before = await everything(a);
    await Promise.all([b.kill(), c.kill()]);
    const file = join(scratchDirectory(), "backup");
    const next = await prepared("a", [], a.peerUrl);
    const restoring = () => snapshot("restore", a.directory.path, ...flagsOf(next, [next]));
    expect(
      await Promise.all([tenure(a, "snapshot", "save", file), restoring()].map((each) => refused(each))),
    ).toEqual([
      expect.stringContaining("survivor's data directory"),
      expect.stringContaining("a member is running"),
    ]);

    await a.kill();
    const untouched = stateOf(a.directory.path);
    const inside = snapshot("restore", a.directory.path, "--data-dir", join(a.directory.path, "new"));
    expect(await refused(inside)).toContain("is inside");
    expect(await snapshotJson("status", a.directory.path)).toMatchObject({
      revision: String(revision),
      keys: 1,
      doubts: [],
    });
    expect((await restoring()).stderr).toMatch(/writes that had not reached .* are lost.*stop every member/s);
    expect(stateOf(a.directory.path)).toEqual(untouched);
    await next.start();
    expect(await everything(next)).toEqual(before);

    respawn(b);
    for (const member of [next, b])
      await until(() => member.output.includes("restored from a backup of that cluster"));
    expect((await statusOf(next)).members.map(({ name }) => name)).toEqual(["a"]);
    expect((await call(next, KV.method.put, pair("k", "w"))).response.header.revision).toBeGreaterThan(
      10n ** 15n,
    );
  },
);

test("a failure leaves the last backup and all data as they were", MANY_STARTS, async () => {
  const [member] = await started(1);
  const path = scratchDirectory();
  const [file, bad, target] = ["backup", "bad", "target"].map((name) => join(path, name));
  // Some are larger than a message of the stream.
  for (const key of "abcdef") await call(member, KV.method.put, pair(key, key.repeat(1_400_000)));
  const { revision } = await statusOf(member);
  await ok(snapshot("save", file, "--endpoints", `${await freeUrl()},${member.url}`));
  expect(statSync(file).mode & 0o777).toBe(0o600);
  expect(await snapshotJson("status", file)).toMatchObject({ revision, keys: 6, leases: 0 });
  const good = readFileSync(file);
  const limited = (...args) =>
    run("sh", ["-c", 'ulimit -f 2000; exec "$@"', "sh", process.execPath, TENURE, "snapshot", ...args]);

  expect(await refused(limited("save", file, "--endpoints", member.url))).toContain("EFBIG");
  expect(await refused(tenure(member, "snapshot", "save", path))).toContain("not a regular file");
  member.freeze();
  const saving = spawn(process.execPath, [TENURE, "snapshot", "save", file, "--endpoints", member.url]);
  await until(() => readdirSync(path).length === 2);
  saving.kill("SIGINT");
  expect(await once(saving, "close")).toEqual([1, null]);
  member.thaw();
  expect(readFileSync(file).equals(good)).toBe(true);

  expect(await refused(limited("restore", file, "--data-dir", target))).toContain("EFBIG");
  expect(await refused(snapshot("restore", file, "--data-dir", target, "--revision", revision), 2)).toContain(
    "above",
  );
  expect(await refused(snapshot("restore", file, "--data-dir", path))).toContain("never overwrites");
  expect(readdirSync(path)).toEqual(["backup", "target"]);
  writeFileSync(bad, good.subarray(0, -512));
  expect(await refused(snapshot("restore", bad, "--data-dir", target))).toContain("cut short or altered");
  expect(readdirSync(target)).toEqual(["restore-unfinished"]);
  rmSync(target, { recursive: true });
  mkdirSync(join(target, "lost+found"), { recursive: true });
  expect(await refused(snapshot("restore", target, "--data-dir", join(path, "x")))).toContain("not the data");
  // It goes where `serve` would look.
  const restoreWith = async (variables, ...flags) => {
    const options = { env: { ...process.env, ...variables }, cwd: path };
    const args = [TENURE, "snapshot", "restore", file, "--json", ...flags];
    return JSON.parse(await ok(run(process.execPath, args, options))).dataDir;
  };
  const [settings, named] = [join(path, "tenure.yaml"), (name) => join(path, name)];
  writeFileSync(settings, `data-dir: ${named("file")}\nlisten-client-urls: http://127.0.0.1:1\n`);
  expect([
    await restoreWith({ ETCD_DATA_DIR: target }),
    await restoreWith({ ETCD_DATA_DIR: target }, "--config-file", settings),
    await restoreWith({ TENURE_DATA_DIR: named("variable"), TENURE_CONFIG_FILE: settings }),
    await restoreWith({ TENURE_DATA_DIR: named("variable") }, "--data-dir", named("flag")),
  ]).toEqual([target, named("file"), named("variable"), named("flag")]);
  writeFileSync(settings, "name: a\npeer-cert-file: a.pem\ninitial-cluster: a=https://127.0.0.1:2380\n");
  expect(await restoreWith({}, "--config-file", settings, "--data-dir", named("tls"))).toBe(named("tls"));
  const misspelt = { env: { ...process.env, TENURE_DATADIR: target }, cwd: path };
  const { stderr } = await run(process.execPath, [TENURE, "snapshot", "restore", file], misspelt);
  expect(stderr).toContain("Did you mean TENURE_DATA_DIR?");

  const joiner = await prepared("j", ["--join", member.url, "--data-dir", target]);
  expect((await failureOf(respawn(joiner))).message).toContain("cannot enter one");
  const chosen = await restored(file, "--revision", String(7n * 10n ** 15n));
  expect(await everything(chosen)).toEqual(await everything(member));
  expect((await call(chosen, KV.method.put, pair("k", "v"))).response.header.revision).toBe(
    7n * 10n ** 15n + 1n,
  );
});
