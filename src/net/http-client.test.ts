import { once } from "node:events";
import { createServer } from "node:http";
import { expect, onTestFinished, test } from "vitest";
import { readBody, readJson } from "./body.js";
import { HttpClient, responseTo } from "./http-client.js";
import { mayHaveArrived } from "./tls/dial.js";

async function start(handler, options = {}) {
  const server = createServer(handler);
  await once(server.listen(0, "127.0.0.1"), "listening");
  const client = new HttpClient(options);
  onTestFinished(() => {
    client.close();
    server.close();
  });
  const origin = `http://127.0.0.1:${server.address().port}`;
  return { server, open: (more = {}) => client.open(origin, { method: "POST", path: "/", ...more }) };
}

test("requests share a connection, also those that wait for it, unless they ask for their own", async () => {
  const { open } = await start(({ socket }, response) => response.end(`${socket.remotePort}`), {
    maxSockets: 1,
  });
  const portOf = async (more) => readJson(await responseTo(open(more)), 10);
  const [first, second, own] = await Promise.all([portOf({}), portOf({}), portOf({ unpooled: true })]);
  expect(first).toBeTypeOf("number");
  expect([second === first, own === first]).toEqual([true, false]);
});

test("a body is read up to its bound, and the sender of a longer one still gets an answer", async () => {
  const { open } = await start(async (request, response) => response.end(String(await readBody(request, 3))));
  const echo = async (body) => String(await readBody(await responseTo(open(), body), 100));
  expect([await echo("abc"), await echo("abcd"), await echo("x".repeat(2 ** 20)), await echo("")]).toEqual([
    "abc",
    "undefined",
    "undefined",
    "",
  ]);
});

test("a body that is cut short is an error", async () => {
  const { open } = await start(({ socket }, response) => response.write("{}", () => socket.destroy()));
  await expect(readJson(await responseTo(open()), 100)).rejects.toMatchObject({ code: "ECONNRESET" });
});

test("a request that found no server is told from one that got no answer", async () => {
  const { server, open } = await start(({ socket }) => socket.destroy());
  const arrived = (call) => responseTo(call).catch((error) => mayHaveArrived(call.socket, error));
  expect(await arrived(open())).toBe(true);
  await once(server.close(), "close");
  expect(await arrived(open())).toBe(false);
});
