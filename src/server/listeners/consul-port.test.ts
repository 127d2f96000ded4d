// The transport alone, in front of an API that answers when the test says so.
import { once } from "node:events";
import { createServer } from "node:http";
import { connect } from "node:net";
import { expect, onTestFinished, test } from "vitest";
import { text } from "../../api/consul/reply.js";
import { silentLogger } from "../../base/logger.js";
import { ConsulPort } from "./consul-port.js";
import { CLIENT_LIMITS } from "./grpc/limits.js";

const GET = "GET /v1/kv/k HTTP/1.1\r\nHost: h\r\n\r\n";

async function listen(heldMaxBytes) {
  const calls = [];
  const answer = (request) => new Promise((resolve, reject) => calls.push({ request, resolve, reject }));
  const port = new ConsulPort({ answer, stop() {} }, silentLogger, { ...CLIENT_LIMITS, heldMaxBytes });
  const server = createServer((request, response) => port.serve(request, response)).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  const send = async (requests, count = 1) => {
    const socket = connect(server.address().port, "127.0.0.1").on("error", () => {});
    const wanted = calls.length + count;
    socket.write(requests);
    await expect.poll(() => calls.length, { timeout: 20_000, interval: 5 }).toBeGreaterThanOrEqual(wanted);
    return socket;
  };
  return { calls, send };
}

test("a client that leaves takes its pipelined requests with it", async () => {
  const { calls, send } = await listen(1e6);
  const socket = await send(GET.repeat(3), 3);
  const gone = calls.map(({ request }) => new Promise((onGone) => Object.assign(request, { onGone })));
  socket.destroy();
  await Promise.all(gone);
  expect(calls.map(({ request }) => request.gone)).toEqual([true, true, true]);
});

test("past the bound, the connection that holds the most is cut, and what was answered does not count", async () => {
  const { calls, send } = await listen(100_000);
  const modest = await send(GET);
  const greedy = await send(GET.repeat(20), 0);
  await new Promise((resolve) => greedy.resume().on("close", resolve));
  for (let count = 0; count < 30; count++) {
    const call = () => calls.findLast(({ request }) => !request.gone);
    await expect.poll(call, { timeout: 20_000, interval: 1 }).toBeDefined();
    call().resolve(text(200, Buffer.alloc(10_000)));
    expect(String((await once(modest, "data"))[0])).toMatch(/^HTTP\/1.1 200/);
    modest.write(GET);
  }
});

test("a bug is answered, and tells the client nothing of itself", async () => {
  const { calls, send } = await listen(1e6);
  const socket = await send(GET);
  calls[0].reject(new Error("a secret"));
  expect(String((await once(socket, "data"))[0])).toMatch(/^HTTP\/1.1 500.*\r\n\r\ninternal error; see/s);
});
