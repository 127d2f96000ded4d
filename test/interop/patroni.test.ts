// Patroni speaks to the JSON gateway, here as a user who may write only its own prefix.
import { execFile } from "node:child_process";
import { chownSync, existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { reservePort } from "../../harness/ports.js";
import { startCluster } from "../../harness/servers.js";
import { until } from "../../harness/until.js";
import { base64, leaderByJson, postJson } from "../support/gateway.js";
import { isolated } from "../support/isolated.js";
import { postgresOwner, postgresProgram } from "../support/postgres.js";
import { Program } from "../support/programs.js";
import { scratchDirectory } from "../support/scratch.js";

/** The shortest that Patroni allows. It gives up at `loop_wait` plus twice `retry_timeout`. */
const TIMING = { ttl: 20, loop_wait: 1, retry_timeout: 6 };

async function asRoot(member) {
  const { token } = (await postJson(member, "auth/authenticate", { name: "root", password: "secret" })).body;
  return { authorization: token };
}

const leaderOf = (members) => until(async () => leaderByJson(members, undefined, await asRoot(members[0])));

async function turnOnAuth(member) {
  const perm = { permType: "READWRITE", key: base64("/service/"), range_end: base64("/service0") };
  const steps = ["root", "patroni"].flatMap((name) => [
    ["user/add", { name, password: "secret" }],
    ["role/add", { name }],
    ["user/grant", { user: name, role: name }],
  ]);
  for (const [path, body] of [...steps, ["role/grant", { name: "patroni", perm }], ["enable"]]) {
    expect((await postJson(member, `auth/${path}`, body)).status).toBe(200);
  }
}

async function lockHolder(member) {
  const { body } = await postJson(
    member,
    "kv/range",
    { key: base64("/service/test/leader") },
    await asRoot(member),
  );
  return atob(body.kvs[0].value);
}

async function startNode(name, members) {
  const directory = scratchDirectory();
  const [port, apiPort] = [await reservePort(), await reservePort()];
  const at = (each) => ({ listen: `127.0.0.1:${each}`, connect_address: `127.0.0.1:${each}` });
  const config = {
    ...{ scope: "test", name, restapi: at(apiPort), watchdog: { mode: "off" } },
    // Without `use_proxies`, this release asks for the members before it logs in, which current etcd refuses too.
    etcd3: {
      hosts: members.map(({ url }) => new URL(url).host),
      use_proxies: true,
      username: "patroni",
      password: "secret",
    },
    bootstrap: { dcs: TIMING, initdb: ["no-sync", { auth: "trust" }, { locale: "C" }] },
    postgresql: {
      ...at(port),
      bin_dir: join(postgresProgram("postgres"), ".."),
      data_dir: join(directory, "data"),
      pgpass: join(directory, "pgpass"),
      authentication: { superuser: { username: "postgres" }, replication: { username: "replicator" } },
      basebackup: [{ checkpoint: "fast" }, "no-sync"],
      parameters: { unix_socket_directories: directory, fsync: "off", shared_buffers: "16MB" },
    },
  };
  const file = join(directory, "patroni.yml");
  writeFileSync(file, JSON.stringify(config));
  const user = postgresOwner();
  if (user.uid) chownSync(directory, user.uid, user.gid);
  const options = { ...user, cwd: directory, env: { PATH: "/usr/bin:/bin", HOME: directory } };
  const patroni = new Program("patroni", [file], options);

  const sql = async (query) => {
    const args = ["-XAtq", "-h", "127.0.0.1", "-p", port, "-U", "postgres", "-c", query];
    return (await promisify(execFile)(postgresProgram("psql"), args, { timeout: 30_000 })).stdout.trim();
  };
  /** As when its machine dies. SIGQUIT is PostgreSQL's way to stop at once, with all its processes. */
  const crash = async () => {
    await patroni.kill();
    const pidFile = join(directory, "data", "postmaster.pid");
    if (existsSync(pidFile)) process.kill(Number.parseInt(readFileSync(pidFile, "utf8"), 10), "SIGQUIT");
    while (existsSync(pidFile)) await sleep(20);
  };
  onTestFinished(crash);
  const isPrimary = () =>
    sql("select pg_is_in_recovery()").then(
      (answer) => answer === "f",
      () => false,
    );
  const startAlone = () => {
    const args = ["start", "-D", join(directory, "data"), "-l", join(directory, "log")];
    return promisify(execFile)(postgresProgram("pg_ctl"), args, options);
  };
  return { name, patroni, sql, crash, startAlone, isPrimary, apiUrl: `http://127.0.0.1:${apiPort}` };
}

/** Asks PostgreSQL itself, again and again. `stop` resolves to each state in turn: who was primary. */
function observePrimaries(nodes) {
  const states = [];
  let stopping = false;
  const look = async () => {
    const answers = await Promise.all(nodes.map((node) => node.isPrimary()));
    const state = nodes.flatMap(({ name }, index) => (answers[index] ? [name] : [])).join("+");
    if (states.at(-1) !== state) states.push(state);
  };
  const looking = (async () => {
    for (; !stopping; await sleep(100)) await look();
    await look();
  })();
  const stop = () => {
    stopping = true;
    return looking.then(() => states);
  };
  onTestFinished(stop);
  return { stop };
}

isolated(import.meta.url, () => {
  test("Patroni keeps its primary through a kill of the leader, and fails over when that dies", {
    timeout: 600_000,
  }, async () => {
    // Tokens expire many times over.
    const { members, remove } = await startCluster("tenure", 3, ["--auth-token-ttl", "10"]);
    onTestFinished(remove);
    await turnOnAuth(members[0]);
    const one = await startNode("one", members);
    await one.patroni.until(async () => (await fetch(`${one.apiUrl}/primary`)).ok);
    const two = await startNode("two", members);
    const primaries = observePrimaries([one, two]);
    await one.sql("create table notes as select 'before' as note");
    const replicated = (count) =>
      two.patroni.until(async () => (await two.sql("select count(*) from notes")) === count);
    await replicated("1");

    // The leader goes, and so does each other member in turn, since Patroni speaks to one of its own choice.
    const leader = await leaderOf(members);
    const renewals = () => one.patroni.output.split("I am (one), the leader with the lock").length;
    for (const member of new Set([leader, ...members])) {
      await member.kill();
      const before = renewals();
      await one.patroni.until(() => renewals() >= before + 3);
      await member.start();
    }
    await one.sql("insert into notes values ('between')");
    await replicated("2");
    expect(await lockHolder(leader)).toBe("one");

    // The lease must run out although the member that was counting it down is killed.
    await one.crash();
    const next = await leaderOf(members);
    await next.kill();
    await two.patroni.until(two.isPrimary);
    await two.sql("insert into notes values ('after')");
    expect(await two.sql("select string_agg(note, ' ') from notes")).toBe("before between after");
    expect(await primaries.stop()).toEqual(["one", "", "two"]);
    const survivor = members.find((member) => member !== next);
    expect(await lockHolder(survivor)).toBe("two");

    // The observer can see two primaries: one that is started again behind Patroni's back makes them.
    await one.startAlone();
    expect(await observePrimaries([one, two]).stop()).toEqual(["one+two"]);
  });
});
