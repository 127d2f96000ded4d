import { expect, onTestFinished } from "vitest";
import { reservePort } from "../../harness/ports.js";
import { ServerProcess, startCluster } from "../../harness/servers.js";
import { until } from "../../harness/until.js";
import { STATUS_PATH } from "../../src/protocol/admin.js";
import { KV } from "../../src/protocol/generated/etcd_pb.js";
import { dial } from "./grpc.js";

/** For a test that starts many processes in turn. Like the default, it only catches a hang. */
export const MANY_STARTS = { timeout: 180_000 };

export const freeUrl = async () => `http://127.0.0.1:${await reservePort()}`;

/** Running members that are removed when the test ends. */
export async function started(size) {
  const cluster = await startCluster("tenure", size);
  onTestFinished(cluster.remove);
  return cluster.members;
}

/** A member that has not been started yet. A later flag overrides an earlier one. */
export async function prepared(name, flags = [], peerUrl = undefined) {
  const address = { name, url: await freeUrl(), peerUrl: peerUrl ?? (await freeUrl()) };
  const member = new ServerProcess("tenure", address, flags);
  onTestFinished(() => (member.child ? member.remove() : member.directory.remove()));
  return member;
}

/** One call on a connection of its own. */
export async function call({ url }, rpc, request = {}, headers = {}) {
  const connection = dial(url);
  return connection.call(rpc, request, headers).finally(connection.close);
}

export const pair = (key, value) => ({ key: Buffer.from(key), value: Buffer.from(value) });

export async function keysUnder(member, letter) {
  const key = Buffer.from(letter);
  const { response } = await call(member, KV.method.range, { key, rangeEnd: key.map((byte) => byte + 1) });
  return new Map(response.kvs.map(({ key, value }) => [`${Buffer.from(key)}`, `${Buffer.from(value)}`]));
}

export async function get({ url }, path) {
  const response = await fetch(url + path);
  return { status: response.status, body: await response.text() };
}

export const statusOf = async (member) => JSON.parse((await get(member, STATUS_PATH)).body);

export function leaderOf(members) {
  return until(async () => {
    const statuses = await Promise.all(members.map(statusOf));
    const agreed = statuses.every(({ leader }) => leader === statuses[0].leader);
    return agreed && members.find(({ name }) => name === statuses[0].leader);
  });
}

/** Waits for a member to give up, and returns its exit code and its last line, which is no stack's. */
export async function failureOf(member) {
  const [code] = await member.exited;
  expect(member.output).not.toMatch(/^\s+at /m);
  return { code, message: member.output.trimEnd().split("\n").at(-1) };
}
