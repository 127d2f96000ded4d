// Every command that etcdctl's help lists, on three members. The tests follow one another.
import { once } from "node:events";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { type Cluster, startCluster } from "../../harness/servers.js";
import { until } from "../../harness/until.js";
import { isolated } from "../support/isolated.js";
import { keysUnder, leaderOf, started, statusOf } from "../support/members.js";
import { Program } from "../support/programs.js";
import { useAuth, useKeys, useMaintenance, useMembers } from "./etcdctl-commands.js";

/** These talk to no server. Those of `snapshot` read etcd's file format, which Tenure does not write. */
const OFFLINE = /^(completion \w+|help|version|migrate|snapshot (restore|status))$/;
const SLOW = { timeout: 300_000 };

/** The command lines that have been run. */
const used = [];

/** etcdctl, told of `members` unless a command names its own endpoints. */
function etcdctlOn(members) {
  const start = (command) => {
    used.push(`${command} `);
    const endpoints = command.includes("--endpoints")
      ? []
      : ["--endpoints", members.map(({ url }) => url).join()];
    const args = [...endpoints, "--dial-timeout=30s", "--command-timeout=30s", ...command.split(" ")];
    const program = new Program("etcdctl", args, { env: { ETCDCTL_API: "3" }, stdio: "pipe" });
    onTestFinished(() => program.kill());
    return program;
  };
  const run = async (command, input = "") => {
    const program = start(command);
    let stdout = "";
    program.child.stdout.on("data", (text) => (stdout += text));
    program.child.stdin.on("error", () => {}).end(input);
    const [code] = await once(program.child, "close");
    return { code, stdout, output: program.output };
  };
  const ok = async (command, input) => {
    const { code, stdout, output } = await run(command, input);
    if (code !== 0) throw new Error(`etcdctl ${command} failed: ${output}`);
    return stdout;
  };
  return { start, run, ok, live: members };
}

isolated(import.meta.url, () => {
  let cluster: Cluster;
  let killed: Cluster["members"][number] | undefined;
  const live = () => cluster.members.filter((member) => member !== killed);
  beforeAll(async () => {
    cluster = await startCluster("tenure", 3);
  });
  afterAll(() => cluster?.remove());

  function useAll() {
    test("keys and leases", SLOW, () => useKeys(etcdctlOn(cluster.members)));
    test("maintenance", SLOW, () => useMaintenance(etcdctlOn(live())));
    test("members", SLOW, () => useMembers(etcdctlOn(live())));
    test("users and roles", SLOW, () => useAuth(etcdctlOn(cluster.members)));
  }

  describe("with all members", useAll);

  test("the commands that keep running go on through a kill of the leader", SLOW, async () => {
    const [mirror] = await started(1);
    const { start, ok } = etcdctlOn(cluster.members);
    const printed = (program, text) => program.until(() => program.output.includes(text));
    const { revision } = JSON.parse(await ok("put run/1 before -w json")).header;
    const [, id] = /^lease (\w+) granted/.exec(await ok("lease grant 15"));
    const renewing = start(`lease keep-alive ${id}`);
    const watch = start(`watch run/ --prefix --rev ${revision}`);
    const mirroring = start(`make-mirror --prefix run/ --dest-prefix run/ ${mirror.url}`);
    const holders = [start("lock mutex"), start("elect vote first")];
    await Promise.all([
      printed(holders[0], "mutex/"),
      printed(holders[1], "first"),
      printed(watch, "before"),
    ]);
    const waiters = [start("lock mutex"), start("elect vote second")];
    for (const name of ["m", "v"]) await until(async () => (await keysUnder(live()[0], name)).size === 2);
    await mirroring.until(async () => (await keysUnder(mirror, "r")).size === 1);

    killed = await leaderOf(cluster.members);
    await killed.kill();
    await ok("put run/2 after");
    await printed(watch, "PUT\nrun/1\nbefore\nPUT\nrun/2\nafter\n");
    await mirroring.until(async () => (await keysUnder(mirror, "r")).get("run/2") === "after");
    renewing.output = "";
    await printed(renewing, "keepalived with TTL(15)");
    expect(waiters.map(({ output }) => /^(mutex|vote)\//m.test(output))).toEqual([false, false]);
    for (const holder of holders) expect(await holder.kill("SIGINT")).toEqual([0, null]);
    await Promise.all([printed(waiters[0], "mutex/"), printed(waiters[1], "second")]);
  });

  describe("with the leader killed", useAll);

  // Whether it calls the cluster fast enough depends on the machine, so only its errors count.
  test("the checks of load run with no error, with the leader killed", SLOW, async () => {
    const { ok, run } = etcdctlOn(live());
    expect(await ok("check datascale --auto-compact --auto-defrag")).toMatch(
      /PASS: Approximate system memory used/,
    );
    const before = BigInt((await statusOf(live()[0])).revision);
    const { output } = await run("check perf");
    expect(output).toMatch(/Throughput (is|too low:) \d+ writes/);
    expect(output).not.toContain("too many errors");
    expect(BigInt((await statusOf(live()[0])).revision)).toBeGreaterThan(before + 100n);
  });

  test("no command that etcdctl lists was left out", async () => {
    const help = await etcdctlOn(live()).ok("help");
    const listed = [...help.split(/COMMANDS:|OPTIONS:/)[1].matchAll(/^\t([^\t]+)\t/gm)].map(
      ([, name]) => name,
    );
    const uncovered = (names) =>
      names.filter((name) => !OFFLINE.test(name) && !used.some((line) => line.startsWith(`${name} `)));
    expect(listed.length).toBeGreaterThan(50);
    expect(uncovered([...listed, "lease new-verb"])).toEqual(["lease new-verb"]);
  });
});
