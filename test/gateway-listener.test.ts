// The gateway's bounds, on real sockets, in front of a service that the test controls.
import { once } from "node:events";
import { createServer } from "node:http";
import { connect } from "node:net";
import { create, toBinary } from "@bufbuild/protobuf";
import { expect, onTestFinished, test } from "vitest";
import { until } from "../harness/until.js";
import { RESPONSE_MAX_BYTES } from "../src/api/etcd/gateway/responses.js";
import { RangeResponseSchema, WatchResponseSchema } from "../src/protocol/generated/etcd_pb.js";
import { Gateway } from "../src/server/listeners/gateway.js";
import { CLIENT_LIMITS } from "../src/server/listeners/grpc/limits.js";
import { httpHandler } from "../src/server/listeners/http.js";
import { openJson, postJson } from "./support/gateway.js";

const MIB = 2 ** 20;
const RANGE = "/etcdserverpb.KV/Range";
const WATCH = "/etcdserverpb.Watch/Watch";

async function listen(methods, limits = {}) {
  const warnings = [];
  const logger = { warn: (_fields, text) => warnings.push(text) };
  const gateway = new Gateway(new Map(Object.entries(methods)), logger, { ...CLIENT_LIMITS, ...limits });
  const server = createServer(httpHandler(new Map(), gateway));
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const { port } = server.address();
  const raw = (text) => {
    const socket = connect(port, "127.0.0.1").on("error", () => {});
    onTestFinished(() => void socket.destroy());
    socket.write(text);
    return socket;
  };
  return { url: `http://127.0.0.1:${port}`, gateway, warnings, raw };
}

const ranges = (bytes) => ({ [RANGE]: { kind: "unary", call: async () => () => bytes } });
const head = (path, length) =>
  `POST /v3/${path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: ${length}\r\n\r\n`;

function streams(handlerFor = () => ({})) {
  const counts = { opened: 0, closed: 0 };
  const open = (caller) => {
    counts.opened++;
    const quiet = { receive: () => true, requestsEnded() {}, resume() {}, close: () => counts.closed++ };
    return { ...quiet, ...handlerFor(caller) };
  };
  return { counts, methods: { [WATCH]: { kind: "stream", open } } };
}

test("a stream waits for a client that does not read, and loses nothing", async () => {
  const total = 400;
  const state = { sent: 0, stalls: 0 };
  const { methods } = streams((caller) => {
    const pump = () => {
      while (state.sent < total) {
        const response = { watchId: BigInt(++state.sent), cancelReason: "x".repeat(100_000) };
        if (!caller.send(toBinary(WatchResponseSchema, create(WatchResponseSchema, response)))) {
          return void state.stalls++;
        }
      }
      caller.end();
    };
    return { requestsEnded: pump, resume: pump };
  });
  const server = await listen(methods, { heldMaxBytes: MIB });
  const watch = openJson(server, "watch");
  await watch.response;
  // Each round trip lets the server run, until the socket's buffers are full.
  for (let before = -1; before !== state.sent; await postJson(server, "kv/put")) before = state.sent;
  expect(state.sent).toBeLessThan(total);
  for (let id = 1; id <= total; id++) expect((await watch.next()).result.watch_id).toBe(`${id}`);
  expect([await watch.next(), server.warnings]).toEqual([undefined, []]);
});

test("requests wait while the service asks for a pause, and their end comes once", async () => {
  const heard = [];
  const { methods } = streams((caller) => ({
    receive() {
      heard.push("request");
      setImmediate(() => heard.push("resume") && caller.resume());
      return false;
    },
    requestsEnded: () => heard.push("end") && caller.end(),
  }));
  expect(await postJson(await listen(methods), "watch", "{}{}")).toEqual({ status: 200, body: undefined });
  expect(heard).toEqual(["request", "resume", "request", "resume", "end"]);
});

test("a client that leaves closes its streams, the pipelined ones too", async () => {
  const { counts, methods } = streams();
  const socket = (await listen(methods)).raw(`${head("watch", 2)}{}`.repeat(3));
  await until(() => counts.opened === 3);
  socket.destroy();
  await until(() => counts.closed === 3);
});

test("a stop ends streams with an error that says so", async () => {
  const { counts, methods } = streams((caller) => ({ receive: () => caller.send(new Uint8Array()) }));
  const server = await listen(methods);
  const watch = openJson(server, "watch");
  expect(await watch.next()).toEqual({ result: {} });
  server.gateway.stop();
  const message = "etcdserver: server stopped";
  expect(await watch.next()).toEqual({
    error: { grpc_code: 14, http_code: 503, message, http_status: "Service Unavailable" },
  });
  expect([await watch.next(), counts.closed]).toEqual([undefined, 1]);
});

test("a body or a response that is too large is refused", async () => {
  const server = await listen(ranges(new Uint8Array(RESPONSE_MAX_BYTES + 1)));
  expect(await postJson(server, "kv/range", " ".repeat(3 * MIB + 1))).toMatchObject({
    status: 429,
    body: { code: 8, error: expect.stringContaining("received message larger than max") },
  });
  expect((await postJson(server, "kv/range")).body.error).toContain("trying to send message larger than max");
});

test.each([
  ["half-sent bodies", head("kv/range", 3 * MIB) + " ".repeat(2 * MIB)],
  ["open calls", head("watch", 0).repeat(200)],
  ["unread responses", `${head("kv/range", 2)}{}`.repeat(50)],
])("the connection whose %s hold too much is closed, and others are served", async (_what, text) => {
  const response = create(RangeResponseSchema, { kvs: [{ value: new Uint8Array(200_000) }] });
  const server = await listen(
    { ...ranges(toBinary(RangeResponseSchema, response)), ...streams().methods },
    { heldMaxBytes: MIB },
  );
  server.raw(text).pause();
  await until(() => server.warnings.length > 0);
  for (let count = 0; count < 10; count++) expect((await postJson(server, "kv/range")).status).toBe(200);
  expect(server.warnings).toEqual([expect.stringContaining("held too much memory")]);
});
