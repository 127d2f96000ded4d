// Bad input and heavy use, on the sockets of a real `tenure serve`.
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { constants } from "node:http2";
import { connect } from "node:net";
import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, onTestFinished, test } from "vitest";
import { type ServerProcess, startServer } from "../../harness/servers.js";
import { Dice } from "../../sim/random.js";
import { frame, Status } from "../../src/net/grpc.js";
import {
  Cluster,
  Compare_CompareTarget,
  KV,
  Lease,
  Maintenance,
  Watch,
} from "../../src/protocol/generated/etcd_pb.js";
import { dial, encode, PREFACE, pathOf } from "../support/grpc.js";

const MIB = 1024 * 1024;
const { put, range, txn, deleteRange, compact } = KV.method;
const key = Buffer.from("key");
const PUT = encode(put, { key, value: Buffer.from("value") });
/** A GOAWAY frame for a bad frame size, in hex. */
const GO_AWAY = /070{10}0{8}00000006/;

const times = (length, make) => Array.from({ length }, (_, index) => make(index));
const operation = (kind, value) => ({ request: { case: kind, value } });
const createWatch = (value) => ({ requestUnion: { case: "createRequest", value } });

let server: ServerProcess;
let client: ReturnType<typeof dial>;

function connectClient(url = server.url) {
  const another = dial(url);
  onTestFinished(another.close);
  return another;
}

async function revision() {
  return (await client.call(range, { key })).response.header.revision;
}

async function sendBytes(path, bytes, headers) {
  const call = client.raw(path, headers);
  call.stream.end(bytes);
  return { ...(await call.ended), httpStatus: call.httpStatus };
}

beforeAll(async () => {
  server = await startServer("tenure");
});
afterAll(() => server?.remove());
beforeEach(() => {
  client = dial(server.url);
});
afterEach(async () => {
  // Whatever a test did, its own connection still works.
  const { status } = await client.call(put, { key }).finally(client.close);
  expect(status, server.output).toBe(Status.OK);
});

describe("a bad call gets a status and changes nothing", () => {
  test.each([
    ["no message", Buffer.alloc(0), Status.INTERNAL, "got none"],
    ["two messages", Buffer.concat([frame(PUT), frame(PUT)]), Status.INTERNAL, "got more"],
    ["half a prefix", frame(PUT).subarray(0, 3), Status.INTERNAL, "middle of a message"],
    ["half a message", frame(PUT).subarray(0, -1), Status.INTERNAL, "middle of a message"],
    ["a field cut short", frame(PUT.subarray(0, -1)), Status.INTERNAL, "unmarshalling"],
    ["bytes that are no message", frame(Buffer.alloc(20, 0xff)), Status.INTERNAL, "unmarshalling"],
    ["a compressed message", frame(PUT).fill(1, 0, 1), Status.UNIMPLEMENTED, "compress"],
    ["a claim of 4 GiB", Buffer.from([0, 255, 255, 255, 255]), Status.RESOURCE_EXHAUSTED, "larger than max"],
    ["8 MiB", frame(Buffer.alloc(8 * MIB)), Status.RESOURCE_EXHAUSTED, "larger than max"],
    [
      "just over 1.5 MiB",
      frame(encode(put, { key, value: Buffer.alloc(1.5 * MIB) })),
      Status.INVALID_ARGUMENT,
      "request is too large",
    ],
  ])("%s", async (_, bytes, status, text) => {
    const before = await revision();
    expect(await sendBytes(pathOf(put), bytes)).toMatchObject({
      status,
      text: expect.stringContaining(text),
    });
    expect(await revision()).toBe(before);
  });

  test("a wrong content type, HTTP method or path", async () => {
    const send = (headers) => sendBytes(pathOf(put), frame(PUT), headers);
    for (const type of ["application/json", "application/grpc-web", undefined]) {
      expect(await send({ "content-type": type })).toMatchObject({ httpStatus: 415 });
    }
    expect(await send({ ":method": "PUT" })).toMatchObject({ httpStatus: 405 });
    expect(await send({ ":method": "HEAD" })).toMatchObject({ httpStatus: 405 });
    for (const path of ["/etcdserverpb.Nothing/Range", "/etcdserverpb.KV/Nothing", "/"]) {
      expect(await send({ ":path": path })).toMatchObject({ status: Status.UNIMPLEMENTED });
    }
  });

  test.each([Watch.method.watch, Lease.method.leaseKeepAlive])(
    "a bad message on a $name stream",
    async (rpc) => {
      const call = client.raw(pathOf(rpc));
      call.send(Buffer.alloc(20, 0xff));
      expect((await call.ended).status).toBe(Status.INTERNAL);
    },
  );

  test("a Txn that is too deep or too large in all", async () => {
    const nest = (depth) => ({
      success: [depth === 1 ? operation("requestPut", { key }) : operation("requestTxn", nest(depth - 1))],
    });
    const wide = (width, inner) => ({ success: times(width, () => operation("requestTxn", inner)) });
    const tooMany = "etcdserver: too many operations in txn request";
    expect((await client.call(txn, nest(32))).status).toBe(Status.OK);
    expect((await client.call(txn, nest(33))).text).toBe(tooMany);
    expect((await client.call(txn, nest(200))).text).toBe(tooMany);
    expect((await client.call(txn, wide(64, wide(64, {})))).status).toBe(Status.OK);
    expect((await client.call(txn, wide(30, wide(30, wide(30, {}))))).text).toBe(tooMany);
  });

  test("the requests that make etcd 3.4 panic", async () => {
    for (const sort of [{ sortTarget: 9 }, { sortOrder: -1 }]) {
      expect((await client.call(range, { key, ...sort })).text).toBe("etcdserver: invalid sort option");
    }
    const before = (await client.call(put, { key })).response.header.revision;
    const success = [
      operation("requestDeleteRange", { key, rangeEnd: Buffer.from([0]) }),
      operation("requestPut", { key, ignoreValue: true }),
    ];
    expect((await client.call(txn, { success })).status).toBe(Status.INVALID_ARGUMENT);
    expect(await revision()).toBe(before);
  });

  test("a whole request that is reset before its end", async () => {
    const before = await revision();
    const cancel = new AbortController();
    const stream = client.session.request(
      { ":method": "POST", ":path": pathOf(put), "content-type": "application/grpc" },
      { signal: cancel.signal },
    );
    await new Promise((resolve) => stream.on("error", () => {}).write(frame(PUT), resolve));
    cancel.abort();
    expect((await client.call(put, { key })).response.header.revision).toBe(before + 1n);
  });
});

test("a Txn whose response could not be held is refused, and not carried out", async () => {
  const large = Buffer.from("large");
  await client.call(put, { key: large, value: Buffer.alloc(MIB) });
  const reads = { success: times(64, () => operation("requestRange", { key: large })) };
  const success = [...times(63, () => operation("requestTxn", reads)), operation("requestPut", { key })];
  const before = await revision();
  const answer = await client.call(txn, { success });
  expect(await revision()).toBe(before);
  expect(answer).toMatchObject({
    status: Status.RESOURCE_EXHAUSTED,
    text: expect.stringContaining("larger than max that this member's memory allows"),
  });
});

test("every method answers damaged requests with a status", async () => {
  const dice = new Dice(1);
  const span = { key, rangeEnd: Buffer.from("kez") };
  const inner = {
    success: [operation("requestPut", { key, lease: 5n })],
    failure: [operation("requestRange", span)],
  };
  const samples = new Map([
    [range, { ...span, limit: 1n, sortOrder: 1, sortTarget: 2, revision: 2n, maxModRevision: 9n }],
    [txn, { compare: [{ ...span, target: 1, result: 1 }], success: [operation("requestTxn", inner)] }],
    [Watch.method.watch, createWatch({ ...span, startRevision: 1n, filters: [1], watchId: 3n })],
  ]);
  const statuses = new Set();
  for (const rpc of [KV, Watch, Lease, Cluster, Maintenance].flatMap(({ methods }) => methods)) {
    const sample = encode(rpc, samples.get(rpc) ?? { ...span, ID: 5n, TTL: 60n, revision: 1n, targetID: 1n });
    const damaged = () => sample.map((byte) => (dice.chance(0.1) ? dice.integer(0, 255) : byte));
    const answers = times(100, () => {
      // A watch stream does not end by itself, so a message that must end it follows.
      const ending = rpc === Watch.method.watch ? [frame(Buffer.from([0xff]))] : [];
      return sendBytes(pathOf(rpc), Buffer.concat([frame(damaged()), ...ending]));
    });
    for (const { status } of await Promise.all(answers)) statuses.add(status);
  }
  expect([...statuses]).toEqual(
    expect.arrayContaining([Status.OK, Status.INTERNAL, Status.INVALID_ARGUMENT]),
  );
  expect(statuses).not.toContain(undefined);
  expect(statuses).not.toContain(Status.UNIMPLEMENTED);
});

describe("a broken connection is closed", () => {
  function open() {
    const socket = connect({ host: "127.0.0.1", port: Number(new URL(server.url).port) });
    onTestFinished(() => socket.destroy());
    return { socket, closed: new Promise((resolve) => socket.on("error", () => {}).on("close", resolve)) };
  }

  test.each([
    ["neither protocol", Buffer.from("\x16\x03\x01 not plain text\r\n\r\n")],
    ["a wrong preface", Buffer.from("PRI * HTTP/2.0\r\n\r\nXX\r\n\r\n")],
  ])("%s", async (_, bytes) => {
    const { socket, closed } = open();
    socket.resume().write(bytes);
    await closed;
  });

  test("a preface, then no frames: the client is told to go away", async () => {
    const { socket } = open();
    socket.write(Buffer.concat([PREFACE, Buffer.alloc(100_000, 0xff)]));
    let received = "";
    for await (const chunk of socket) {
      received += chunk.toString("hex");
      if (GO_AWAY.test(received)) break;
    }
    expect(received).toMatch(GO_AWAY);
  });

  test("a flood of pings whose answers are not read", async () => {
    const { socket, closed } = open();
    const pings = Buffer.concat(times(4096, () => Buffer.from("\0\0\x08\x06\0\0\0\0\0pingping", "latin1")));
    socket.pause().write(PREFACE);
    let sentBytes = 0;
    for (; !socket.destroyed && sentBytes < 256 * MIB; sentBytes += pings.length) {
      await new Promise((resolve) => socket.write(pings, resolve));
    }
    expect(sentBytes).toBeLessThan(256 * MIB);
    await closed;
  });

  test("a flood of resets, at the latest when its client leaves", async () => {
    const flooder = connectClient();
    const open = () => !flooder.session.closed && !flooder.session.destroyed;
    for (let round = 0; round < 30 && open(); round++) {
      const calls = times(100, () => flooder.raw(pathOf(Watch.method.watch)));
      await Promise.all(
        calls.map(({ stream, ended }) => Promise.race([once(stream, "response"), ended]).catch(() => {})),
      );
      for (const { stream } of calls) stream.close(constants.NGHTTP2_CANCEL);
      await Promise.all(calls.map(({ ended }) => ended));
    }
    expect((await client.call(range, { key })).status).toBe(Status.OK);
  });
});

describe("heavy use", () => {
  test("frequent pings are answered", async () => {
    await revision();
    for (let count = 0; count < 1500; count++) {
      expect(await new Promise((resolve) => client.session.ping(resolve))).toBeNull();
    }
  });

  test("many requests of nearly 1.5 MiB at once, read back in one response", async () => {
    const value = Buffer.alloc(1.5 * MIB - 100, 1);
    const keys = times(16, (index) => Buffer.from(`big/${index}`));
    // Whether a burst of writes is shed depends on the disk's speed, so the burst is of compares.
    for (const key of keys) expect((await client.call(put, { key, value })).status).toBe(Status.OK);
    const compare = { target: Compare_CompareTarget.VALUE, targetUnion: { case: "value", value } };
    const answers = await Promise.all(
      keys.map((key) => client.call(txn, { compare: [{ key, ...compare }] })),
    );
    expect(answers.map(({ response, text }) => response?.succeeded ?? text)).toEqual(times(16, () => true));
    const { response } = await client.call(deleteRange, {
      key: Buffer.from("big/"),
      rangeEnd: Buffer.from("big0"),
      prevKv: true,
    });
    expect(response.prevKvs.map((kv) => value.equals(kv.value))).toEqual(times(16, () => true));
  });

  test("thousands of streams on one connection", async () => {
    const streams = times(3000, () => client.open(Watch.method.watch));
    for (const stream of streams) stream.send(createWatch({ key }));
    await Promise.all(streams.map((stream) => stream.next()));
    const { header } = (await client.call(put, { key })).response;
    const responses = await Promise.all(streams.map((stream) => stream.next()));
    expect(new Set(responses.map(({ events }) => events[0].kv.modRevision))).toEqual(
      new Set([header.revision]),
    );
  });

  test("thousands of renewals sent at once are answered in order", async () => {
    await client.call(Lease.method.leaseGrant, { ID: 1000n, TTL: 600n });
    const stream = client.open(Lease.method.leaseKeepAlive);
    const ids = times(5000, (index) => (index % 3 === 0 ? 1000n : BigInt(2000 + index)));
    for (const ID of ids) stream.send({ ID });
    stream.stream.end();
    for (const ID of ids) expect(await stream.next()).toMatchObject({ ID, TTL: ID === 1000n ? 600n : 0n });
    expect((await stream.ended).status).toBe(Status.OK);
  });
});

test("hundreds of watchers whose client does not read cost bounded memory, and miss nothing silently", async () => {
  const own = await startServer("tenure", ["--initial-revision", "1"]);
  onTestFinished(() => own.remove());
  const residentMib = () => Number(execFileSync("ps", ["-o", "rss=", "-p", `${own.child.pid}`])) / 1024;
  const writer = connectClient(own.url);
  const watch = connectClient(own.url).open(Watch.method.watch);
  const [watchers, writes] = [200, 100];
  for (let count = 0; count < watchers; count++) watch.send(createWatch({ key, prevKv: true }));
  for (let count = 0; count < watchers; count++) await watch.next();

  // Sent in full, these events would come to 2 GB.
  watch.stream.pause();
  const beforeMib = residentMib();
  for (let count = 0; count < writes; count++) await writer.call(put, { key, value: Buffer.alloc(50_000) });
  expect(residentMib() - beforeMib).toBeLessThan(200);

  const lastRevision = BigInt(writes + 1);
  expect((await writer.call(compact, { revision: lastRevision })).status).toBe(Status.OK);
  watch.stream.resume();
  const expected = times(watchers, () => 2n);
  for (let open = watchers; open > 0; ) {
    const { watchId, events, canceled, compactRevision } = await watch.next();
    for (const { kv } of events) expect(kv.modRevision).toBe(expected[watchId]++);
    if (canceled) expect(compactRevision).toBe(lastRevision);
    if (canceled || expected[watchId] > lastRevision) open--;
  }
});

test("SIGTERM ends open streams with UNAVAILABLE", async () => {
  const own = await startServer("tenure");
  onTestFinished(() => own.remove());
  const streams = [Watch.method.watch, Lease.method.leaseKeepAlive].map((rpc) =>
    connectClient(own.url).open(rpc),
  );
  await Promise.all(streams.map(({ stream }) => once(stream, "response")));
  expect(await own.kill("SIGTERM")).toEqual([0, null]);
  for (const { ended } of streams) expect((await ended).status).toBe(Status.UNAVAILABLE);
});
