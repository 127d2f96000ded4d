// Consul's own command and the npm package, unchanged, on a cluster of three.
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import Consul from "consul";
import { afterAll, beforeAll, expect, test } from "vitest";
import { type Cluster, startCluster, startServer } from "../../../harness/servers.js";
import { manage } from "../../support/auth.js";
import { isolated } from "../../support/isolated.js";
import { scratchDirectory } from "../../support/scratch.js";
import { ask, shell } from "./harness.js";

const PAGE = readFileSync(new URL("../../../docs/consul-api.md", import.meta.url), "utf8");
const PATIENTLY = { timeout: 30_000 };

isolated(import.meta.url, () => {
  let cluster: Cluster;
  beforeAll(async () => {
    cluster = await startCluster("tenure", 3);
  });
  afterAll(() => cluster?.remove());

  const consul = async (script, member = cluster.members[0]) => {
    const { code, output } = await shell(member, script).ended;
    expect(code, output).toBe(0);
    return output;
  };

  test("consul kv", async () => {
    await consul("consul kv put -flags 3304740253564472344 cli/a one; consul kv put cli/b/c two");
    const detailed = await consul("consul kv get -detailed cli/a", cluster.members[1]);
    expect(detailed).toMatch(/Flags +3304740253564472344.*Value +one/s);
    expect(await consul("consul kv get -keys cli/; consul kv get -recurse cli")).toBe(
      "cli/a\ncli/b/\ncli/a:one\ncli/b/c:two\n",
    );
    expect(await consul("! consul kv put -cas -modify-index 1 cli/a x")).toContain("CAS failed");
    const script = `saved=$(consul kv export cli); consul kv delete -recurse cli; ! consul kv get cli/a
      echo "$saved" | consul kv import -; consul kv get -stale cli/b/c`;
    expect(await consul(script)).toMatch(/No key exists at: cli\/a.*two\n$/s);
  });

  test.each([1, 2])("consul lock -n %i admits so many, and the next when one ends", async (limit) => {
    const cwd = scratchDirectory();
    const runs = cluster.members.map((member) => {
      const work = `touch ${member.name}.in; until [ -e ${member.name}.out ]; do sleep 0.05; done`;
      return shell(member, `exec consul lock -verbose -n ${limit} lock${limit} '${work}'`, { cwd });
    });
    const inside = () => cluster.members.filter(({ name }) => existsSync(join(cwd, `${name}.in`)));
    const dismiss = ({ name }) => writeFileSync(join(cwd, `${name}.out`), "");
    await expect
      .poll(async () => (await ask(cluster.members[0], "GET", "session/list")).json.length, PATIENTLY)
      .toBe(3);
    await expect.poll(() => inside().length, PATIENTLY).toBe(limit);
    await consul("consul kv get -keys");
    expect(inside()).toHaveLength(limit);
    dismiss(inside()[0]);
    await expect.poll(() => inside().length, PATIENTLY).toBe(limit + 1);
    for (const member of cluster.members) dismiss(member);
    for (const run of runs) expect((await run.ended).code, run.output).toBe(0);
    for (const { ID } of (await ask(cluster.members[0], "GET", "session/list")).json)
      await ask(cluster.members[0], "PUT", `session/destroy/${ID}`);
  });

  test("consul lock ends its command when its session is destroyed", async () => {
    const [first, second] = cluster.members;
    const run = shell(first, "exec consul lock -verbose lost 'echo started; exec sleep 60'");
    await expect.poll(() => run.output, PATIENTLY).toContain("started");
    const [{ Session }] = (await ask(second, "GET", "kv/lost/.lock")).json;
    await ask(second, "PUT", `session/destroy/${Session}`);
    expect((await run.ended).output).toContain("Lock lost, killing child");
  });

  test("consul operator and members, and what is out of scope", async () => {
    const peers = await consul("consul operator raft list-peers");
    expect(
      peers
        .match(/(leader|follower) +true/g)
        .sort()
        .join(),
    ).toMatch(/^follower.*follower.*leader/);
    expect(await consul("consul operator autopilot get-config")).toContain("ServerStabilizationTime = 10s");
    expect((await consul("consul members")).match(/alive +server +1\.7\.3/g)).toHaveLength(3);
    expect(await consul("! consul catalog services")).toContain("501 (Tenure has no service discovery");
  });

  test("the npm package", async () => {
    const client = new Consul({ host: "127.0.0.1", port: new URL(cluster.members[1].url).port });
    const { ID } = await client.session.create({
      name: "npm",
      ttl: "10s",
      lockdelay: "0s",
      behavior: "delete",
    });
    expect(await client.kv.set({ key: "npm/é", value: "mine", acquire: ID })).toBe(true);
    const held = await client.kv.get("npm/é");
    expect(held).toMatchObject({ Key: "npm/é", Value: "mine", Session: ID, LockIndex: 1 });
    expect(await client.session.renew(ID)).toMatchObject([{ Name: "npm", TTL: "10s" }]);
    const { Results } = await client.transaction.create([
      { KV: { Verb: "check-session", Key: "npm/é", Session: ID } },
      { KV: { Verb: "set", Key: "npm/next", Value: btoa("1") } },
    ]);
    expect(Results).toHaveLength(2);
    expect(await client.kv.keys("npm/")).toEqual(["npm/next", "npm/é"]);
    const changed = client.kv.get({ key: "npm/é", index: String(held.ModifyIndex), wait: "1m" });
    await client.session.destroy(ID);
    expect(await changed).toBeFalsy();
    expect(await client.status.peers()).toContain(await client.status.leader());
    expect((await client.agent.self()).Config.NodeName).toBe("b");
  });

  test("a transaction takes the largest value, and says that one more byte is too large", async () => {
    const set = (length) => [
      { KV: { Verb: "set", Key: "state", Value: Buffer.alloc(length).toString("base64") } },
    ];
    expect((await ask(cluster.members[0], "PUT", "txn", set(524_288))).status).toBe(200);
    for (const length of [524_289, 2_000_000])
      expect(await ask(cluster.members[0], "PUT", "txn", set(length))).toMatchObject({
        status: 413,
        text: expect.stringContaining("too large"),
      });
  });

  test("the examples of docs/consul-api.md", async ({ onTestFinished }) => {
    const member = await startServer("tenure", ["--bcrypt-cost", "4"]);
    onTestFinished(() => member.remove());
    const blocks = Array.from(PAGE.matchAll(/^```sh\n(.*?)^```/gms), ([, block]) => block);
    const run = async (block) => {
      const script = block.replaceAll("http://127.0.0.1:2379", member.url);
      const { code, output } = await shell(member, script, { cwd: scratchDirectory() }).ended;
      expect(code, output).toBe(0);
      for (const [, line] of block.matchAll(/^# > (.*)/gm)) expect(output).toContain(line);
    };
    expect(blocks).toHaveLength(2);
    await run(blocks[0]);
    for (const name of ["root", "scheduler"]) {
      await manage(member, "userAdd", { name, password: "another password" });
      await manage(member, "roleAdd", { name });
      await manage(member, "userGrantRole", { user: name, role: name });
    }
    const perm = { permType: 2, key: Buffer.from("cron/"), rangeEnd: Buffer.from("cron0") };
    await manage(member, "roleGrantPermission", { name: "scheduler", perm });
    await manage(member, "authEnable");
    await run(blocks[1]);
  });

  test("a member that stops fails its queries, is shown unhealthy, and can be removed", async () => {
    const [first, second, last] = cluster.members;
    const health = (member) =>
      ask(member, "GET", "operator/autopilot/health", undefined, { redirect: "follow" });
    for (const member of cluster.members)
      await expect
        .poll(async () => (await health(member)).json, PATIENTLY)
        .toMatchObject({ Healthy: true, FailureTolerance: 1 });
    const { index } = await ask(last, "GET", "kv/never");
    const query = ask(last, "GET", `kv/never?index=${index}`);
    await consul("consul kv get -keys", last);
    expect(await last.kill("SIGTERM")).toEqual([0, null]);
    expect(await query).toMatchObject({ status: 500, text: expect.stringContaining("stopping") });
    for (const member of [first, second])
      await expect
        .poll(() => health(member), PATIENTLY)
        .toMatchObject({ status: 429, json: { FailureTolerance: 0 } });
    await consul(`consul operator raft remove-peer -address ${new URL(last.peerUrl).host}`);
    expect((await ask(first, "GET", "status/peers")).json).toHaveLength(2);
  });
});
