import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { startCluster } from "../../harness/servers.js";
import { connect } from "../../src/client/index.js";
import { jsonLines, Scene, scenesOn } from "../cli/harness.js";
import { ANN, ROOT, secured } from "../support/auth.js";

const sceneFor = scenesOn("tenure");
const sceneOnEtcd = scenesOn("etcd");

test("the example in docs/command.md prints what it says", async (context) => {
  const page = readFileSync(new URL("../../docs/command.md", import.meta.url), "utf8");
  const [, script] = /^```shell\n(.*?)^```/ms.exec(page);
  const { code, stdout, stderr } = await sceneFor(context).example(script);
  const promised = [...script.matchAll(/^# > (.*\n)/gm)].map(([, line]) => line).join("");
  const shape = (text) => text.replace(/[\d.]+( m?s)?/g, "N").replace(/ +/g, " ");
  expect(code, stderr).toBe(0);
  expect(shape(stdout)).toBe(shape(promised));
});

test("it shows etcdctl's tenures and the library's, and their text stays text", async (context) => {
  const scene = sceneFor(context);
  const name = "née\x1b[2J";
  const etcdctl = ["etcdctl", "--endpoints", scene.env.TENURE_ENDPOINTS, "lock", name, "true"];
  expect(await scene.spawn(etcdctl, { env: { ETCDCTL_API: "3" } }).closed).toBe(0);
  await scene.run(["lock", name, "--id", "web\x07", "--value", "a\nb", "--", "true"]);
  expect(jsonLines((await scene.run(["history", name, "--json"])).stdout)).toMatchObject([
    { name, id: expect.stringContaining(`${name}/`), ending: "deleted" },
    { name, id: "web\x07", value: "a\nb", ending: "revoked" },
  ]);
  const { stdout } = await scene.run(["history"]);
  expect(stdout).toMatch(/Z +leader +\S+ leads the cluster in term 1/);
  expect(stdout).toContain("web\\x07 held née\\x1b[2J (token");
  const newest = await scene.run(["history", "--limit", "1", "--json"]);
  expect([jsonLines(newest.stdout).length, newest.stderr]).toEqual([
    1,
    expect.stringContaining("raise --limit"),
  ]);
  expect(await scene.run(["history", "unheard-of"])).toMatchObject({
    code: 3,
    stdout: "no record of unheard-of\n",
  });
  expect(await scene.run(["history", "--limit", "0"])).toMatchObject({ code: 2 });
});

test("it says that other servers keep no record", async (context) => {
  const scene = sceneOnEtcd(context);
  const { host } = new URL(scene.env.TENURE_ENDPOINTS);
  for (const endpoint of [host, `consul://${host}`, `kubernetes://default?server=http://${host}`]) {
    const { code, stderr } = await scene.run(["history", "cron", "--endpoints", endpoint]);
    expect([code, stderr]).toEqual([1, expect.stringContaining("Only Tenure keeps a record")]);
  }
});

test("it answers without a quorum, and says so", async (context) => {
  const cluster = await startCluster("tenure", 2);
  context.onTestFinished(() => cluster.remove());
  const scene = new Scene(context, cluster.endpoints);
  await scene.run(["lock", "cron", "--id", "a", "--", "true"]);
  await scene.run(["history", "--endpoints", cluster.members[1].url]);
  await cluster.members[0].remove();
  expect(await scene.run(["history", "cron"])).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("revoked"),
    stderr: expect.stringContaining("may be missing"),
  });
});

test("with auth on, the command and the dashboard show a user only the names that it may read", async (context) => {
  const { endpoints } = await secured("tenure", 1);
  const root = await connect(endpoints, { auth: ROOT });
  context.onTestFinished(() => root.close());
  for (const name of ["ann/job", "bob/job"]) await root.lock(name, { ttl: 120_000 });
  const scene = new Scene(context, endpoints);
  const history = ({ user, password }, ...args) =>
    scene.run(["history", ...args, "--json", "--user", `${user}:${password}`]);
  const namesIn = (entries) => entries.flatMap(({ name }) => name ?? []).sort();
  expect(namesIn(jsonLines((await history(ROOT)).stdout))).toEqual(["ann/job", "bob/job"]);
  expect(namesIn(jsonLines((await history(ANN)).stdout))).toEqual(["ann/job"]);
  expect(await history(ANN, "bob/job")).toMatchObject({
    code: 1,
    stdout: "",
    stderr: expect.stringContaining("needs read"),
  });
  expect(await scene.run(["history"])).toMatchObject({ code: 1, stdout: "" });

  const look = async (view, authorization) =>
    (await fetch(`${endpoints}/ui/api/${view}`, { headers: { authorization } })).json();
  const { token } = await look("login", `Password ${btoa(ANN.user)}:${btoa(ANN.password)}`);
  expect(namesIn((await look("elections", token)).elections)).toEqual(["ann/job"]);
  expect(namesIn((await look("timeline", token)).entries)).toEqual(["ann/job"]);
  expect((await look("timeline?name=bob/job", token)).entries).toEqual([]);
  expect((await look("elections?prefix=bob", token)).elections).toEqual([]);
  expect((await look("keys?prefix=bob/", token)).rows).toEqual([]);
});
