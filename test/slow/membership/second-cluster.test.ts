import { spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, existsSync, readdirSync } from "node:fs";
import { basename, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { startRelay } from "../../../harness/relay.js";
import { TENURE } from "../../../harness/servers.js";
import { until } from "../../../harness/until.js";
import { KV } from "../../../src/protocol/generated/etcd_pb.js";
import { snapshot } from "../../support/backup.js";
import {
  clientOf,
  joined,
  logged,
  ok,
  refused,
  respawn,
  rolesAt,
  settled,
  start,
  tenure,
  wipe,
} from "../../support/commands.js";
import {
  call,
  failureOf,
  leaderOf,
  MANY_STARTS,
  pair,
  prepared,
  started,
  statusOf,
} from "../../support/members.js";
import { scratchDirectory } from "../../support/scratch.js";

const copyDirectory = (from, to) =>
  cpSync(from, to, { recursive: true, filter: (path) => !basename(path).startsWith("lock") });

async function tokenAt(member) {
  const client = await clientOf(member);
  const { token } = await client.lock("job");
  await client.close();
  return token;
}

test(
  "tokens rise when a lone member is wiped, and when it is put back from a copy",
  MANY_STARTS,
  async () => {
    const [member] = await started(1);
    const copy = scratchDirectory();
    await member.kill("SIGTERM");
    copyDirectory(member.directory.path, copy);
    const tokens = [];
    for (const source of [copy, copy, undefined, undefined, copy]) {
      wipe(member);
      if (source) copyDirectory(source, member.directory.path);
      await start(member);
      tokens.push(await tokenAt(member));
      await member.kill();
    }
    expect(tokens.slice(1).map((token, at) => token > tokens[at])).toEqual([true, true, true, true]);
  },
);

test("--initial-revision counts from there, through a restart", async () => {
  const member = await prepared("a", ["--initial-revision", "1"]);
  const put = async () => (await call(member, KV.method.put, pair("k", "v"))).response.header.revision;
  await start(member);
  expect(await put()).toBe(2n);
  await member.kill();
  await start(member);
  expect(await put()).toBe(3n);
});

test(
  "a wiped first member that is removed as its error says founds no cluster, and joins",
  MANY_STARTS,
  async () => {
    const [a] = await started(1);
    const others = [await joined("b", a), await joined("c", a)];
    await settled([a, ...others]);
    for (const { name } of others) await ok(tenure(a, "member", "promote", name));
    await a.kill();
    wipe(a);
    await leaderOf(others);
    expect((await failureOf(respawn(a))).message).toContain("`tenure member remove a`");
    await ok(tenure(others, "member", "remove", "a"));
    expect(await failureOf(respawn(a))).toEqual({
      code: 1,
      message: expect.stringMatching(/wiped or replaced/),
    });

    wipe(a);
    a.command.splice(a.command.indexOf("--initial-cluster"), 2, "--join", others[0].url);
    await start(a);
    expect((await statusOf(a)).cluster).toBe((await statusOf(others[0])).cluster);
  },
);

test("a lone member behind a proxy waits for `tenure init`", async () => {
  const member = await prepared("a");
  const relay = await startRelay(member.peerUrl);
  onTestFinished(relay.close);
  member.command.push("--initial-advertise-peer-urls", relay.url);
  member.spawn();
  await until(() => logged(member, "listening").length > 0);
  expect(member.output).toContain("run `tenure init` once");
  // It waits for a leader for longer than a member on loopback listens.
  expect((await call(member, KV.method.put, pair("k", "v"))).text).toBe("etcdserver: no leader");
  expect(await refused(tenure([member, relay], "init"), 2)).toContain("the one member");

  expect(await ok(tenure(member, "init"))).toMatch(/^a has founded cluster [0-9a-f]+\.\n$/);
  await ok(tenure(member, "put", "k", "v"));
  expect(JSON.parse(await ok(tenure(member, "init", "--json")))).toMatchObject({ name: "a", founded: false });
});

test(
  "a restore that is killed or fails leaves a directory that refuses to start, until it is run again",
  MANY_STARTS,
  async () => {
    const [source] = await started(1);
    const file = join(scratchDirectory(), "backup");
    for (let count = 0; count < 20; count++)
      await call(source, KV.method.put, pair(`k${count}`, "v".repeat(1_400_000)));
    await ok(tenure(source, "snapshot", "save", file));
    const member = await prepared("a");
    const { path } = member.directory;
    const flags = ["--name", "a", "--data-dir", path];
    const unfinished = {
      code: 1,
      message: expect.stringContaining("restore into this data directory did not finish"),
    };

    // While it checks the file, and while it writes.
    for (const sign of ["restore-unfinished", "manifest"]) {
      wipe(member);
      const restoring = spawn(process.execPath, [TENURE, "snapshot", "restore", file, ...flags]);
      while (!existsSync(join(path, sign)) && restoring.exitCode === null) await sleep(1);
      restoring.kill("SIGKILL");
      expect(await once(restoring, "close")).toEqual([null, "SIGKILL"]);
      expect(await failureOf(respawn(member))).toEqual(unfinished);
    }
    await refused(snapshot("restore", `${file}.missing`, ...flags));
    expect(readdirSync(path).filter((name) => !name.startsWith("lock"))).toEqual(["restore-unfinished"]);
    expect(await failureOf(respawn(member))).toEqual(unfinished);

    await ok(snapshot("restore", file, ...flags));
    await start(member);
    expect((await call(member, KV.method.range, pair("k19", ""))).response.count).toBe(1n);
  },
);

test("a running copy of a member's directory is refused, and the original is kept", async () => {
  const members = await started(3);
  const leader = await leaderOf(members);
  const original = members.find((member) => member !== leader);
  const copy = await prepared(original.name);
  await original.kill("SIGTERM");
  copyDirectory(original.directory.path, copy.directory.path);
  await start(original);

  expect(await failureOf(respawn(copy))).toEqual({ code: 1, message: expect.stringContaining("has a copy") });
  await ok(tenure(original, "put", "k", "v"));
  const listed = (await statusOf(leader)).members.find(({ name }) => name === original.name);
  expect(listed).toMatchObject({ peerUrls: [original.peerUrl], clientUrls: [original.url] });
});

test(
  "no member warns of a healthy peer after a replacement at one URL and a restart",
  MANY_STARTS,
  async () => {
    const members = await started(3);
    const leader = await leaderOf(members);
    const [replaced, restarted] = members.filter((member) => member !== leader);
    await ok(tenure(leader, "member", "remove", replaced.name));
    await replaced.exited;
    wipe(replaced);
    replaced.command.splice(replaced.command.indexOf("--initial-cluster"), 2, "--join", leader.url);
    await start(replaced);
    await settled(members);
    await restarted.kill("SIGTERM");
    await start(restarted);
    await settled(members);
    expect(Object.keys(await rolesAt(leader))).toHaveLength(3);

    const warnings = logged(members, "cannot reach a peer").length;
    // A connection that says nothing is closed after 5 s, which is what was taken for a lost peer.
    await sleep(6500);
    expect(logged(members, "cannot reach a peer").slice(warnings)).toEqual([]);
  },
);
