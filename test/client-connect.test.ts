// The HTTP/2 connection against peers that are not a working server.
import { once } from "node:events";
import { createServer as createHttp1Server } from "node:http";
import { constants, createServer as createHttp2Server } from "node:http2";
import { createServer } from "node:net";
import { expect, onTestFinished, test } from "vitest";
import { reservePort } from "../harness/ports.js";
import { dial } from "../src/client/engines/etcd/http2.js";
import { connect } from "../src/client/index.js";

async function listen(server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  return `http://127.0.0.1:${server.address().port}`;
}

function endOfCall(url) {
  const connection = dial(url);
  onTestFinished(() => connection.close());
  return new Promise((end) => connection.call("/a/b", new Uint8Array(), { message() {}, end }));
}

test("with no server, connect says so and how to start one", async () => {
  const url = `http://127.0.0.1:${await reservePort()}`;
  // With this timeout, only failing at once passes.
  await expect(connect(url, { timeout: 3_600_000 })).rejects.toMatchObject({
    name: "UnavailableError",
    message: `cannot reach a server (${url}: connection refused); check the endpoints, or start one with \`npx tenure serve\``,
  });
  expect(await endOfCall(url)).toMatchObject({ unsent: true });
});

test("connect names a server that speaks something else", async () => {
  await expect(connect(await listen(createHttp1Server()))).rejects.toThrow("does not speak gRPC");
  const web = createHttp2Server((_request, response) => response.writeHead(404).end());
  await expect(connect(await listen(web))).rejects.toThrow("HTTP 404 instead of gRPC");
});

test("the timeout and the signal each end an attempt on a silent endpoint", async () => {
  const url = await listen(createServer((socket) => socket.resume().on("error", () => {})));
  await expect(connect(url, { timeout: 50 })).rejects.toThrow(`${url}: no answer`);
  await expect(connect(url, { signal: AbortSignal.timeout(50) })).rejects.toMatchObject({
    name: "TimeoutError",
  });
});

test.each([
  ["NGHTTP2_REFUSED_STREAM", true],
  ["NGHTTP2_INTERNAL_ERROR", false],
  ["NGHTTP2_NO_ERROR", false],
])("a call asks for a leader, and when reset with %s counts as unsent: %s", async (code, unsent) => {
  const asked = [];
  const server = createHttp2Server().on("stream", (stream, { hasleader }) => {
    asked.push(hasleader);
    stream.on("error", () => {}).close(constants[code]);
  });
  expect(await endOfCall(await listen(server))).toMatchObject({ name: "ConnectionError", unsent });
  expect(asked).toEqual(["true"]);
});
