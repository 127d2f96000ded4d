import { expect, test } from "vitest";
import { until } from "../../../harness/until.js";
import { VERSION } from "../../../src/base/version.js";
import { Cluster, KV, Maintenance } from "../../../src/protocol/generated/etcd_pb.js";
import { call, get, leaderOf, pair, prepared, started, statusOf } from "../../support/members.js";

test("health, version, metrics, status and member list answer with a quorum and without", async () => {
  const members = await started(3);
  const leader = await leaderOf(members);
  const listed = async () => {
    const { response } = await call(leader, Cluster.method.memberList);
    return response.members
      .map(({ name, peerURLs, clientURLs }) => `${name} ${peerURLs} ${clientURLs}`)
      .sort();
  };
  const everyone = members.map(({ name, peerUrl, url }) => `${name} ${peerUrl} ${url}`);
  await until(async () => (await listed()).join() === everyone.join());

  expect(await get(leader, "/health")).toEqual({ status: 200, body: '{"health":"true"}\n' });
  const { body: metrics } = await get(leader, "/metrics");
  expect(metrics).toMatch(/^tenure_is_leader 1$/m);
  expect(metrics).toMatch(/^tenure_log_write_seconds_count [1-9]/m);
  expect(metrics.match(/^tenure_follower_lag_entries{member="."} \d+$/gm)).toHaveLength(2);
  const { response: before } = await call(leader, Maintenance.method.status);
  expect(before).toMatchObject({ leader: before.header.memberId, errors: [] });
  expect(await get(leader, "/nothing")).toMatchObject({
    status: 404,
    body: expect.stringContaining("/health"),
  });
  expect((await fetch(`${leader.url}/health`, { method: "POST" })).status).toBe(405);

  await Promise.all(members.filter((member) => member !== leader).map((member) => member.kill()));
  await until(async () => (await statusOf(leader)).problems.length > 0);
  expect(await get(leader, "/health")).toMatchObject({
    status: 503,
    body: expect.stringContaining("no leader"),
  });
  expect(JSON.parse((await get(leader, "/version")).body)).toMatchObject({ tenure: VERSION });
  expect((await get(leader, "/metrics")).body).toMatch(/^tenure_has_leader 0$/m);
  expect((await get(leader, "/metrics")).body).not.toMatch(/^tenure_follower_lag_entries/m);
  const { response: after } = await call(leader, Maintenance.method.status);
  expect(after).toMatchObject({ leader: 0n, errors: [expect.stringContaining("no leader")] });
  expect(await listed()).toEqual(everyone);
  const refused = await call(leader, KV.method.put, pair("key", "value"), { hasleader: "true" });
  expect(refused).toMatchObject({ status: 14, text: "etcdserver: no leader" });
  expect((await call(leader, KV.method.range, { key: Buffer.of(1), serializable: true })).status).toBe(0);
  expect(await leader.kill("SIGTERM")).toEqual([0, null]);
});

test("the log is JSON lines, and no request adds one", async () => {
  const member = await prepared("a");
  member.spawn();
  let log = "";
  member.child.stderr.on("data", (text) => (log += text));
  await member.healthy();
  for (let count = 0; count < 30; count++) {
    expect((await call(member, KV.method.put, pair("key", "secret"))).status).toBe(0);
    expect((await call(member, KV.method.put, { ...pair("key", "secret"), lease: 1n })).status).toBe(5);
    expect((await call(member, KV.method.range)).status).toBe(3);
    await get(member, count % 2 ? "/health" : "/nothing");
  }
  await member.kill("SIGTERM");
  const lines = log
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line));
  for (const line of lines)
    expect(line).toMatchObject({ level: "info", member: "a", time: expect.any(String) });
  expect(lines.map(({ msg }) => msg)).toContain("leads");
  expect(lines.length).toBeLessThan(10);
  expect(log).not.toContain("secret");
});
