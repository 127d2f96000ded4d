import { closeSync, openSync, readdirSync, readFileSync, writeSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { until } from "../../../harness/until.js";
import { KV } from "../../../src/protocol/generated/etcd_pb.js";
import { dial } from "../../support/grpc.js";
import {
  call,
  failureOf,
  get,
  keysUnder,
  MANY_STARTS,
  pair,
  prepared,
  started,
  statusOf,
} from "../../support/members.js";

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

test("kill -9 under load loses no acknowledged write, across snapshots", MANY_STARTS, async () => {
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

test(
  "a changed byte is repaired in a stopped member's log, and in a running one's snapshot",
  MANY_STARTS,
  async () => {
    const members = await started(3);
    const [member, other] = members;
    const repairs = async () =>
      Number(/^tenure_repairs_total (\d+)$/m.exec((await get(member, "/metrics")).body)[1]);
    const changeByteOf = (prefix) => {
      const { path } = member.directory;
      const file = join(
        path,
        readdirSync(path).findLast((name) => name.startsWith(prefix)),
      );
      const descriptor = openSync(file, "r+");
      writeSync(descriptor, Uint8Array.of(readFileSync(file)[20] ^ 1), 0, 1, 20);
      closeSync(descriptor);
      return file;
    };
    const repaired = async (count, file) => {
      await until(
        async () => (await repairs()) === count && (await statusOf(member)).disk.result === "sound",
      );
      expect(member.output).toContain(`"file":"${file}","offset":0`);
    };
    await until(async () => (await call(member, KV.method.put, pair("k", "value of k"))).status === 0);
    expect(await repairs()).toBe(0);

    await member.kill("SIGTERM");
    const log = changeByteOf("log-");
    member.command = [...member.command, "--scrub-interval", "200ms"];
    await member.start();
    await repaired(1, log);

    // The repair of a running member's log leaves a snapshot, which would otherwise take 32 MiB of writes.
    await repaired(2, changeByteOf("log-"));
    await repaired(3, changeByteOf("snapshot-"));

    await Promise.all([member.kill(), other.kill()]);
    await member.start();
    await expectKept(member, ["k"]);
  },
);
