import { expect, onTestFinished } from "vitest";
import { reserveAddress, ServerProcess } from "../../harness/servers.js";
import { KV } from "../../src/protocol/generated/etcd_pb.js";
import { dial } from "./grpc.js";

export const HEAP_MIB = 96;
export const ALL = { key: Uint8Array.of(0), rangeEnd: Uint8Array.of(0) };
export const putOf = (key, value = Buffer.alloc(0), lease = 0n) => ({
  request: { case: "requestPut", value: { key: Buffer.from(key), value, lease } },
});

/** Starts members whose heap is capped. They are removed when the test ends. */
export async function cappedCluster(size, flags = []) {
  const addresses = await Promise.all([..."abc".slice(0, size)].map(reserveAddress));
  const initial = addresses.map(({ name, peerUrl }) => `${name}=${peerUrl}`).join();
  const members = addresses.map(
    (each) => new ServerProcess("tenure", each, ["--initial-cluster", initial, ...flags]),
  );
  for (const member of members) {
    member.command.splice(1, 0, `--max-old-space-size=${HEAP_MIB}`);
    onTestFinished(() => member.remove());
  }
  await Promise.all(members.map((member) => member.start()));
  return members;
}

export function connectTo({ url }) {
  const grpc = dial(url);
  onTestFinished(() => grpc.close());
  return grpc;
}

export async function http({ url }, method, path, body) {
  const response = await fetch(url + path, {
    method,
    body: typeof body === "string" ? body : JSON.stringify(body),
  });
  return { status: response.status, text: await response.text() };
}

/** The value of one series, named without `tenure_`. */
export async function metric(member, series) {
  const lines = (await http(member, "GET", "/metrics")).text.split("\n");
  return Number(lines.find((line) => line.startsWith(`tenure_${series} `))?.split(" ")[1]);
}

export const refusals = (member, limit) => metric(member, `refusals_total{limit="${limit}"}`);

/** Repeats a call, a few at a time, until it fails. Resolves to that failure. */
export async function untilRefused(call, lanes = 4) {
  const failures = [];
  const lane = async () => {
    while (failures.length === 0) {
      const outcome = await call();
      if (outcome.status !== 0 && outcome.status !== 200) failures.push(outcome);
    }
  };
  await Promise.all(Array.from({ length: lanes }, lane));
  return failures[0];
}

/** Puts keys with values of this size until the store is full. */
export async function fillUp(member, valueBytes, lease = 0n) {
  const grpc = connectTo(member);
  const value = Buffer.alloc(valueBytes, "v");
  let next = 0;
  const batch = () =>
    Array.from({ length: valueBytes > 1000 ? 1 : 128 }, () => putOf((next++).toString(36), value, lease));
  const failure = await untilRefused(() => grpc.call(KV.method.txn, { success: batch() }));
  expect(failure, member.output).toMatchObject({
    status: 8,
    text: "etcdserver: mvcc: database space exceeded",
  });
}
