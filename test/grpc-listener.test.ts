// The listener by itself, in front of a service that each test controls, with small limits.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { connect } from "node:net";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { marks } from "../src/base/coverage.js";
import { silentLogger } from "../src/base/logger.js";
import { frame, GrpcError, Status } from "../src/net/grpc.js";
import { listenForClients } from "../src/server/listeners/client-listener.js";
import { dial, PREFACE } from "./support/grpc.js";

const MIB = 1024 * 1024;
const HOST = "127.0.0.1";
const HELLO = Buffer.from("hello");

const eventually = (check) => vi.waitFor(check, { timeout: 30_000, interval: 5 });
const unary = (reply) => ({ kind: "unary", call: async (request, metadata) => reply(request, metadata) });
const echo = unary((request) => () => request);

/** A streaming method that records its calls. Their handlers do nothing unless `make` says otherwise. */
function streaming(make = () => {}) {
  const calls = [];
  const open = (caller) => {
    const handler = { receive: () => true, requestsEnded() {}, resume() {}, close: vi.fn(), ...make(caller) };
    calls.push({ caller, handler });
    return handler;
  };
  return { kind: "stream", open, calls };
}

async function listen(methods, options = {}) {
  const listener = await listenForClients({
    host: HOST,
    port: 0,
    service: new Map(Object.entries({ "/echo": echo, ...methods })),
    http: (request, response) => response.end(request.url),
    logger: silentLogger,
    ...options,
  });
  onTestFinished(() => listener.close());
  const url = `http://${HOST}:${listener.port}`;
  const connectClient = () => {
    const client = dial(url);
    onTestFinished(client.close);
    return client;
  };
  return { listener, url, client: connectClient(), connectClient };
}

function start(client, path, message = HELLO, headers = {}) {
  const call = client.raw(path, headers);
  call.stream.end(frame(message));
  return call;
}

async function rawSocket(listener) {
  const socket = connect({ host: HOST, port: listener.port, noDelay: true }).on("error", () => {});
  onTestFinished(() => socket.destroy());
  const closed = new Promise((resolve) => socket.on("close", resolve));
  await once(socket, "connect");
  return { socket, closed };
}

describe("one port", () => {
  test("serves gRPC, with its metadata, and HTTP/1.1", async () => {
    const { client, url } = await listen({ "/meta": unary((_, metadata) => () => Buffer.from(metadata.x)) });
    const call = start(client, "/meta", HELLO, { x: "y" });
    expect(await call.ended).toEqual({ status: Status.OK, text: "" });
    expect(call.messages.map(String)).toEqual(["y"]);
    expect(await (await fetch(`${url}/health`)).text()).toBe("/health");
  });

  test("tells the protocol when the first bytes come one by one", async () => {
    const { listener } = await listen({});
    const { socket } = await rawSocket(listener);
    for (const character of "PUT /a HTTP/1.1\r\nHost: localhost\r\n\r\n") {
      socket.write(character);
      await sleep(1);
    }
    expect(String(await once(socket, "data"))).toMatch(/^HTTP\/1.1 200/);
  });

  test.each(["before", "after"])(
    "takes a URL as :authority, %s the settings are acknowledged",
    async (when) => {
      const authorities = [];
      const note = unary((request, metadata) => authorities.push(metadata[":authority"]) && (() => request));
      const { socket } = await rawSocket((await listen({ "/": note })).listener);
      const h2 = (type, flags, stream, payload) =>
        Buffer.concat([Buffer.from([0, 0, payload.length, type, flags, 0, 0, 0, stream]), payload]);
      const call = (stream, authority) => {
        const fields = [Buffer.from(`838684${authority}0f1010`, "hex"), Buffer.from("application/grpc")];
        return [h2(1, 4, stream, Buffer.concat(fields)), h2(0, 1, stream, frame(HELLO))];
      };
      // "http://a" as Go's HPACK writes it, then a reference to that.
      const calls = [...call(1, "41869d29aee30c0f"), ...call(3, "be")];
      const ack = h2(4, 1, 0, Buffer.alloc(0));
      socket.write(PREFACE);
      await once(socket, "data");
      for (const each of when === "before" ? [...calls, ack] : [ack, ...calls]) socket.write(each);
      await eventually(() => expect(authorities).toEqual(["http://a", "http://a"]));
    },
  );

  test("a port in use rejects with the system's code", async () => {
    const { listener } = await listen({});
    await expect(listen({}, { port: listener.port })).rejects.toMatchObject({ code: "EADDRINUSE" });
  });

  test("a status reaches the client from wherever a handler throws it", async () => {
    const fail = () => {
      throw new GrpcError(Status.ABORTED, "100% naïve\n");
    };
    const methods = {
      "/call": unary(fail),
      "/reply": unary(() => fail),
      "/open": { kind: "stream", open: fail },
      "/receive": streaming(() => ({ receive: fail })),
    };
    const { client } = await listen(methods);
    for (const path of Object.keys(methods)) {
      expect(await start(client, path).ended).toEqual({ status: Status.ABORTED, text: "100% naïve\n" });
    }
  });
});

describe("back-pressure", () => {
  test("a response of many megabytes does not fail the calls beside it", async () => {
    const { client } = await listen({ "/large": unary(() => () => Buffer.alloc(24 * MIB, 7)) });
    const large = start(client, "/large");
    large.stream.pause();
    await once(large.stream, "response");
    expect((await start(client, "/echo").ended).status).toBe(Status.OK);
    large.stream.resume();
    expect((await large.next()).equals(Buffer.alloc(24 * MIB, 7))).toBe(true);
  });

  test("responses are not built for a client that does not read, and all come once it does", async () => {
    let [called, built] = [0, 0];
    const large = unary(() => {
      called++;
      return () => {
        built++;
        return Buffer.alloc(MIB);
      };
    });
    const { client, connectClient } = await listen(
      { "/large": large },
      { limits: { unsentMaxBytes: 3 * MIB } },
    );
    const calls = Array.from({ length: 20 }, () => start(client, "/large"));
    for (const { stream } of calls) stream.pause();
    await eventually(() => expect(called).toBe(20));
    expect((await start(connectClient(), "/echo").ended).status).toBe(Status.OK);
    expect(built).toBe(3);

    // One that had taken room, and one that was waiting for it.
    for (const { stream } of [calls.shift(), calls.pop()]) stream.destroy(new Error("cancelled"));
    await eventually(() => expect(built).toBe(4));
    for (const { stream } of calls) stream.resume();
    for (const call of calls) expect((await call.next()).length).toBe(MIB);
    expect(built).toBe(19);
  });

  test("a stream's handler is told to wait while the client does not read, and then to go on", async () => {
    let sent = 0;
    const fill = (caller) => {
      while (sent < 2000) {
        sent++;
        if (!caller.send(Buffer.alloc(10_000, sent % 256))) return;
      }
      caller.end();
    };
    const method = streaming((caller) => ({ requestsEnded: () => fill(caller), resume: () => fill(caller) }));
    const { client } = await listen({ "/fill": method });
    const call = start(client, "/fill");
    call.stream.pause();
    await eventually(() => expect(sent).toBeGreaterThan(0));
    for (let round = 0; round < 50; round++) await start(client, "/echo").ended;
    expect(sent).toBeLessThan(30);

    call.stream.resume();
    expect((await call.ended).status).toBe(Status.OK);
    expect(call.messages.map((message) => message[0])).toEqual(
      Array.from({ length: 2000 }, (_, index) => (index + 1) % 256),
    );
    expect(method.calls[0].handler.close).toHaveBeenCalledOnce();
  });

  test("a client is held back while the handler takes no requests, and none is lost", async () => {
    const received = [];
    let flowing = false;
    const method = streaming((caller) => ({
      receive(request) {
        received.push(Number(request));
        if (flowing) caller.resume();
        return false;
      },
      requestsEnded: () => caller.end(),
    }));
    const { client } = await listen({ "/take": method });
    const call = client.raw("/take");
    const numbers = Array.from({ length: 4000 }, (_, index) => index);
    for (const number of numbers) call.send(Buffer.from(`${number}`.padEnd(1000)));
    call.stream.end();
    for (let round = 0; round < 50; round++) await start(client, "/echo").ended;
    expect(received).toEqual([0]);
    expect(call.stream.writableLength).toBeGreaterThan(3_000_000);

    flowing = true;
    method.calls[0].caller.resume();
    expect((await call.ended).status).toBe(Status.OK);
    expect(received).toEqual(numbers);
  });
});

describe("bounds", () => {
  test("large requests are refused while memory is short, and their connection goes on", async () => {
    const { client } = await listen({}, { limits: { heldMaxBytes: 8 * MIB } });
    const calls = Array.from({ length: 20 }, () => client.raw("/echo"));
    for (const { stream } of calls) stream.write(frame(Buffer.alloc(MIB)).subarray(0, -1));
    await eventually(() => expect(calls.filter(({ outcome }) => outcome).length).toBeGreaterThan(13));
    const outcomes = new Set(calls.map(({ outcome }) => outcome?.text));
    expect(outcomes).toEqual(new Set([undefined, "etcdserver: too many requests"]));
    expect((await start(client, "/echo").ended).status).toBe(Status.OK);
  });

  test("a whole request holds no more than its size", async () => {
    const requests = [];
    const keep = { kind: "unary", call: (request) => new Promise(() => requests.push(request)) };
    const { client } = await listen({ "/keep": keep });
    start(client, "/keep", Buffer.alloc(MIB));
    await eventually(() => expect(requests).toHaveLength(1));
    expect(requests[0].buffer.byteLength).toBe(frame(requests[0]).length);
  });

  test("the connection that holds the most in unread responses is cut, and its neighbour is not", async () => {
    const burden = (client) => start(client, "/push").stream.pause();
    const logger = { ...silentLogger, warn: vi.fn() };
    const push = streaming((caller) => ({ receive: () => caller.send(Buffer.alloc(MIB)) }));
    const limits = { heldMaxBytes: 8 * MIB };
    const { client, connectClient } = await listen({ "/push": push }, { logger, limits });
    const neighbour = connectClient();
    burden(neighbour);
    // The second round shows that the first connection's share was given back.
    for (const greedy of [client, connectClient()]) {
      for (let count = 0; count < 20; count++) burden(greedy);
      await new Promise((resolve) => greedy.session.on("close", resolve));
    }
    expect(logger.warn).toHaveBeenCalledTimes(2);
    expect((await start(neighbour, "/echo", Buffer.alloc(MIB)).ended).status).toBe(Status.OK);
  });

  test("streams that say nothing count as memory too", async () => {
    const logger = { ...silentLogger, warn: vi.fn() };
    const { client } = await listen({ "/idle": streaming() }, { logger, limits: { heldMaxBytes: MIB } });
    for (let count = 0; count < 300; count++) client.raw("/idle");
    await new Promise((resolve) => client.session.on("close", resolve));
    expect(logger.warn).toHaveBeenCalledTimes(1);
  });

  test("calls that end, in whatever way, give their memory back", async () => {
    const logger = { ...silentLogger, warn: vi.fn() };
    const mirror = streaming((caller) => ({ receive: (request) => caller.send(request) }));
    const { client } = await listen({ "/mirror": mirror }, { logger, limits: { heldMaxBytes: 2 * MIB } });
    const message = Buffer.alloc(200_000);
    for (let round = 0; round < 30; round++) {
      expect((await start(client, "/echo", message).ended).status).toBe(Status.OK);
      const cut = client.raw("/echo");
      cut.stream.end(frame(message).subarray(0, -1));
      expect((await cut.ended).status).toBe(Status.INTERNAL);
      const unread = start(client, "/mirror", message);
      await once(unread.stream.pause(), "readable");
      unread.stream.destroy(new Error("cancelled"));
    }
    expect(logger.warn).not.toHaveBeenCalled();
  });

  test("what never finishes arriving is ended, but a stream or connection may be idle", async () => {
    const mirror = streaming((caller) => ({ receive: (request) => caller.send(request) }));
    const { client, listener, connectClient } = await listen(
      { "/mirror": mirror },
      { limits: { arrivalMaxMs: 1000 } },
    );
    const unused = connectClient();
    const idle = client.raw("/mirror");
    const calls = ["/echo", "/echo", "/mirror"].map((path) => client.raw(path));
    for (const { stream } of calls.slice(1)) stream.write(frame(HELLO).subarray(0, -1));
    const broken = Buffer.concat([PREFACE, Buffer.alloc(100, 0xff)]);
    const sockets = [];
    for (const opening of ["", "PR", "GET / HTTP/1.1\r\n", PREFACE, broken]) {
      const { socket, closed } = await rawSocket(listener);
      socket.resume().write(opening);
      sockets.push(closed);
    }
    for (const call of calls) expect((await call.ended).status).toBe(Status.DEADLINE_EXCEEDED);
    await Promise.all(sockets);
    idle.send(HELLO);
    expect(await idle.next()).toEqual(HELLO);
    expect((await start(unused, "/echo").ended).status).toBe(Status.OK);
    expect(marks.get("grpc: a half-sent request timed out")).toBe(3);
  });

  test("a connection that breaks the protocol is closed, however much more it sends", async () => {
    const { socket, closed } = await rawSocket(
      (await listen({}, { limits: { arrivalMaxMs: 600_000 } })).listener,
    );
    socket.write(PREFACE);
    await once(socket, "data");
    socket.write(Buffer.alloc(2 * MIB));
    await closed;
  });

  test.each([{ connectionsMax: 1 }, { heldMaxBytes: 48 * 1024 }])(
    "a connection beyond %j is told so, until there is room",
    async (limits) => {
      const { client, url, connectClient } = await listen({}, { limits });
      await start(client, "/echo").ended;
      const why = expect.stringContaining("limit of 1 connections");
      const surplus = connectClient();
      expect(await start(surplus, "/echo").ended).toEqual({ status: Status.RESOURCE_EXHAUSTED, text: why });
      const response = await fetch(url);
      expect([response.status, await response.text()]).toEqual([503, why]);
      expect((await start(client, "/echo").ended).status).toBe(Status.OK);
      for (const each of [client, surplus]) each.close();
      await eventually(async () => expect((await fetch(url)).status).toBe(200));
    },
  );

  test("a stream's handler is closed once, whether the call is reset or the connection drops", async () => {
    const method = streaming();
    const { client } = await listen({ "/open": method });
    const calls = [client.raw("/open"), client.raw("/open")];
    await eventually(() => expect(method.calls).toHaveLength(2));
    const closes = () => method.calls.map(({ handler }) => handler.close.mock.calls.length);
    calls[0].stream.destroy(new Error("cancelled"));
    await eventually(() => expect(closes()).toEqual([1, 0]));
    client.close();
    await eventually(() => expect(closes()).toEqual([1, 1]));
  });
});

describe("close", () => {
  test("ends streams, lets a unary call finish, and does not wait for idle connections", async () => {
    let finish: () => void;
    const slow = unary((request) => new Promise((resolve) => (finish = () => resolve(() => request))));
    const methods = { "/slow": slow, "/open": streaming() };
    // The test would time out before this limit could help.
    const { listener, client, url, connectClient } = await listen(methods, {
      limits: { closeMaxMs: 600_000 },
    });
    await (await fetch(url)).text();
    await start(connectClient(), "/echo").ended;
    (await rawSocket(listener)).socket.resume();
    const [stream, call] = [client.raw("/open"), start(client, "/slow")];
    await eventually(() => expect(finish).toBeDefined());

    const closed = listener.close();
    expect(await stream.ended).toEqual({ status: Status.UNAVAILABLE, text: "etcdserver: server stopped" });
    await expect(rawSocket(listener)).rejects.toMatchObject({ code: "ECONNREFUSED" });
    finish();
    expect((await call.ended).status).toBe(Status.OK);
    await closed;
    expect(methods["/open"].calls[0].handler.close).toHaveBeenCalledOnce();
  });

  test("cuts off what does not finish in time", async () => {
    const never = vi.fn(() => new Promise(() => {}));
    const push = streaming((caller) => ({ receive: () => caller.send(Buffer.alloc(MIB)) }));
    const options = { http: never, limits: { closeMaxMs: 50 } };
    const { listener, client, url } = await listen({ "/never": unary(never), "/push": push }, options);
    await once(start(client, "/push").stream.pause(), "readable");
    const call = start(client, "/never");
    const page = fetch(url).catch(() => "cut off");
    await eventually(() => expect(never).toHaveBeenCalledTimes(2));

    await listener.close();
    expect((await call.ended).status).toBeUndefined();
    expect(await page).toBe("cut off");
    expect(push.calls[0].handler.close).toHaveBeenCalledOnce();
  });
});

test.each(["unary", "stream"])("a bug in a %s handler stops the process", async (kind) => {
  const script = `
    import { listenForClients } from "${new URL("../dist/server/listeners/client-listener.js", import.meta.url)}";
    const bug = () => { throw new TypeError("a bug") };
    const method = { kind: "${kind}", call: async () => bug, open: () => ({ receive: bug }) };
    const { port } = await listenForClients({ host: "${HOST}", port: 0, service: new Map([["/bug", method]]) });
    process.stdout.write(String(port));`;
  const child = spawn(process.execPath, ["--input-type=module", "--eval", script]);
  onTestFinished(() => void child.kill("SIGKILL"));
  const [stderr, exited] = [text(child.stderr), once(child, "exit")];
  const client = dial(`http://${HOST}:${await once(child.stdout, "data")}`);
  onTestFinished(client.close);
  start(client, "/bug");
  expect(await exited).toEqual([1, null]);
  expect(await stderr).toContain("TypeError: a bug");
});
