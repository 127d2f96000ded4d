import { readdirSync } from "node:fs";
import { expect, test } from "vitest";
import { KV } from "../../src/wire/generated/etcd_pb.js";
import { dial } from "../support/grpc.js";
import { call, failureOf, keysUnder, MANY_STARTS, pair, prepared, started, until } from "./harness.js";

/** Writes until the member goes, and notes what it acknowledged. Ballast makes the log grow quickly. */
function load(member, acknowledged, ballastBytes = 0) {
  const connection = dial(member.url);
  const put = async (request) => (await connection.call(KV.method.put, request)).status === 0;
  const usable = () => !connection.session.closed && !connection.session.destroyed;
  const prefix = `k${member.child.pid}`;
  const writers = Array.from({ length: 8 }, async (_, writer) => {
    for (let count = 0; usable(); count++) {
      const key = `${prefix}/${writer}/${count}`;
      if (!(await put(pair(key, `value of ${key}`)))) return;
      acknowledged.push(key);
      if (writer === 0 && usable()) await put(pair("ballast", Buffer.alloc(ballastBytes, count)));
    }
  });
  return Promise.all(writers).finally(connection.close);
}

async function expectKept(member, acknowledged) {
  const stored = await keysUnder(member, "k");
  expect(acknowledged.length).toBeGreaterThan(0);
  expect(acknowledged.filter((key) => stored.get(key) !== `value of ${key}`)).toEqual([]);
}

test("S8: kill -9 under load loses no acknowledged write, across snapshots", MANY_STARTS, async () => {
  const [member] = await started(1);
  const acknowledged = [];
  const has = (pattern) => readdirSync(member.directory.path).some((name) => pattern.test(name));
  const moments = [
    () => acknowledged.length > 50,
    () => has(/^(partial|snapshot)-/),
    () => has(/^snapshot-/),
    (before) => acknowledged.length > before + 50,
  ];
  for (const reached of moments) {
    const before = acknowledged.length;
    const loading = load(member, acknowledged, 1024 * 1024);
    await until(() => acknowledged.length > before && reached(before));
    await member.kill();
    await loading;
    await member.start();
    await expectKept(member, acknowledged);
  }
});

test("SIGTERM under load exits 0, and the next start has nothing to repair", async () => {
  const [member] = await started(1);
  const acknowledged = [];
  const loading = load(member, acknowledged);
  await until(() => acknowledged.length > 100);
  expect(await member.kill("SIGTERM")).toEqual([0, null]);
  await loading;
  expect(member.output).toContain('"msg":"stopped"');
  await member.start();
  await expectKept(member, acknowledged);
  expect(member.output).not.toMatch(/"level":"(warn|error)"/);
});

test("a log that can grow no more halts the member with the cause, and loses nothing", async () => {
  const member = await prepared("a");
  const { command } = member;
  member.command = ["sh", "-c", 'ulimit -f 2048 && exec "$@"', "sh", ...command];
  await member.start();
  const acknowledged = [];
  await load(member, acknowledged, 50_000);
  const { code, message } = await failureOf(member);
  expect(code).toBe(1);
  expect(message).toMatch(/^tenure: could not .*EFBIG.*ulimit -f/);

  member.command = command;
  await member.start();
  await expectKept(member, acknowledged);
  expect((await call(member, KV.method.put, pair("more", "room"))).status).toBe(0);
});
