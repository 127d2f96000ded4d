import { once } from "node:events";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { connect } from "node:net";
import { join } from "node:path";
import { expect, test } from "vitest";
import { until } from "../../../harness/until.js";
import { KV } from "../../../src/protocol/generated/etcd_pb.js";
import { call, failureOf, freeUrl, get, keysUnder, pair, prepared, started } from "../../support/members.js";

function refusalOf(member) {
  member.spawn();
  return failureOf(member);
}
const failure = (code, pattern) => ({ code, message: expect.stringMatching(pattern) });

test("a bad URL or duration is a usage error, and leaves the directory empty", async () => {
  const url = await prepared("a", ["--listen-client-urls", "localhost"]);
  const duration = await prepared("a", ["--auto-compaction-retention", "soon"]);
  const [badUrl] = await Promise.all([url, duration].map(refusalOf));
  expect(badUrl).toEqual(failure(2, /--listen-client-urls: "localhost" is not a URL.*such as/));
  expect([duration.child.exitCode, duration.output]).toEqual([2, expect.stringMatching(/"soon".*such as/)]);
  expect(readdirSync(url.directory.path)).toEqual([]);
});

test("a port in use and a locked, damaged or newer directory are refused, and the data stays", async () => {
  const [member] = await started(1);
  const { path } = member.directory;
  await call(member, KV.method.put, pair("key", "precious"));

  const rivals = [
    await prepared("a", ["--listen-client-urls", member.url]),
    await prepared("a", [], member.peerUrl),
    await prepared("a", ["--data-dir", path]),
  ];
  expect(await Promise.all(rivals.map(refusalOf))).toEqual([
    failure(1, /the port is in use.*choose another port with --listen-client-urls/),
    failure(1, /the port is in use.*choose another port with --listen-peer-urls/),
    failure(1, /in use by.*another --data-dir/),
  ]);

  await member.kill("SIGTERM");
  const segment = readdirSync(path).find((name) => readFileSync(join(path, name)).includes("precious"));
  for (const [name, before, after, pattern] of [
    [segment, "precious", "specious", /is damaged: .*log-.*Nothing was changed.*tenure snapshot restore/],
    ["manifest", "format 1", "format 9\nnew", /has format 9, .* reads only format 1\. \w+/],
  ]) {
    const original = readFileSync(join(path, name), "latin1");
    writeFileSync(join(path, name), original.replace(before, after), "latin1");
    expect(await refusalOf(member)).toEqual(failure(1, pattern));
    writeFileSync(join(path, name), original, "latin1");
  }
  await member.start();
  expect(await keysUnder(member, "k")).toEqual(new Map([["key", "precious"]]));
});

test("a mistyped --initial-cluster is named on both sides, and correcting it is enough", async () => {
  const [urlA, urlB] = [await freeUrl(), await freeUrl()];
  const right = ["--initial-cluster", `a=${urlA},b=${urlB}`];
  const a = await prepared("a", right, urlA);
  const b = await prepared("b", ["--initial-cluster", `aa=${urlA},b=${urlB}`], urlB);
  for (const member of [a, b]) member.spawn();
  const cause = /--initial-cluster differs: .*aa=.*Give every member the same list/;
  await until(() => [a, b].every(({ output }) => cause.test(output) && output.includes('"listening"')));
  expect(await get(a, "/health")).toMatchObject({
    status: 503,
    body: expect.stringContaining("waiting for b"),
  });

  await b.kill();
  b.command.push(...right);
  await Promise.all([b.start(), a.healthy()]);

  await b.kill();
  const wiped = await prepared("b", right, urlB);
  expect(await refusalOf(wiped)).toEqual(
    failure(1, /member "b" .* was wiped or replaced.*tenure member remove b/),
  );
});

test("a peer of another cluster and garbage on the peer port are turned away with the cause", async () => {
  const [member] = await started(1);
  const ownUrl = await freeUrl();
  const stranger = await prepared("b", ["--initial-cluster", `a=${member.peerUrl},b=${ownUrl}`], ownUrl);
  const cause = /is not a member of cluster .* formed with a=.*Correct --initial-cluster/;
  expect(await refusalOf(stranger)).toEqual(failure(1, cause));
  await until(() => cause.test(member.output));

  for (const garbage of ["GET /health HTTP/1.1\r\n\r\n", Buffer.alloc(64), Buffer.alloc(64, 0xff)]) {
    const socket = connect(Number(new URL(member.peerUrl).port), "127.0.0.1");
    socket.resume().write(garbage);
    await once(socket, "close");
  }
  expect((await call(member, KV.method.put, pair("still", "serving"))).status).toBe(0);
  await member.kill("SIGTERM");
  expect(member.output.match(/other than Tenure's frames; clients use the client port/g)).toHaveLength(1);
});
