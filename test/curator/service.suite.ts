import { createHash, randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:net";
import { buffer } from "node:stream/consumers";
import { expect } from "vitest";
import { reservePort } from "../../harness/ports.js";
import { until } from "../../harness/until.js";
import { SimulatedClock, VirtualTime } from "../../sim/time.js";
import { systemClock } from "../../src/base/clock.js";
import { deferred } from "../../src/base/deferred.js";
import { ANSWER_MAX_MS, DEPOSED_GRACE_MS } from "../../src/curator/service/forwarder.js";
import { WAIT_MAX_MS } from "../../src/curator/service/router.js";
import { LONG } from "../engine-suite/scene.js";
import { open, read, send } from "./stage.js";

const naming = (tenure) => (_request, response) => response.end(`${tenure.id} ${tenure.token}`);
const digestOf = (bytes) => createHash("sha256").update(bytes).digest("hex");

async function pair(stage, handler, options) {
  const copies = [await stage.service("a", handler, options), await stage.service("b", handler, options)];
  await until(() => copies.every(({ leader }) => leader));
  return copies;
}

/** A follower on virtual time, behind a leader that is only a key with this address. */
async function behind(stage, value) {
  const leader = await (await stage.outsider()).lock(stage.name, { id: "x", value, ...LONG });
  const time = new VirtualTime();
  const copy = await stage.service("b", naming, { clock: new SimulatedClock(time) });
  stage.atEnd(async () => {
    let closed = false;
    void copy.close().then(() => (closed = true));
    await until(() => time.advance(1000).then(() => closed));
  });
  await until(() => copy.leader);
  return { leader, time, copy };
}

/** Takes connections and never answers, as a frozen process does. */
async function frozen(stage) {
  const state = { received: "" };
  const server = createServer((socket) =>
    socket.on("data", (bytes) => (state.received += bytes)).on("error", () => {}),
  );
  await once(server.listen(0, "127.0.0.1"), "listening");
  stage.atEnd(() => void server.close());
  return Object.assign(state, { address: `http://127.0.0.1:${server.address().port}` });
}

/** Checks that the answer is still awaited just before the limit, and resolves to it just after. */
async function answeredAt(time, limitMs, answer, copy) {
  let answered = false;
  void answer.then(() => (answered = true));
  await time.advance(limitMs - 1);
  await send(`${copy.address}/_tenure/leader`);
  expect(answered).toBe(false);
  await time.advance(1);
  return answer;
}

export function service(scenario) {
  scenario("each tenure gets a new handler, and the last one's streams are cut", async (stage) => {
    const tenures = [];
    const handler = (tenure) => {
      tenures.push(tenure);
      return (request, response) =>
        request.url === "/stream" ? response.write("x") : naming(tenure)(request, response);
    };
    const [a, b] = await pair(stage, handler);
    const streams = [a, b].map(({ address }) => open(`${address}/stream`));
    for (const { request } of streams) request.end();
    const bodies = (await Promise.all(streams.map(({ answer }) => answer))).map((each) =>
      buffer(each).catch(() => "cut"),
    );
    await stage.depose(a, b);
    expect(await Promise.all(bodies)).toEqual(["cut", "cut"]);
    await stage.depose(a, b);
    const id = (await stage.outsider()).capabilities.fairQueue ? "a" : b.leader.id;
    for (const { address } of [a, b]) expect((await send(address)).body).toBe(`${id} ${tenures[2].token}`);
  });

  scenario("a handler that is slow to start never serves a later tenure", async (stage) => {
    const slow = deferred();
    let calls = 0;
    const a = await stage.service("a", (tenure) => (++calls === 1 ? slow.promise : naming(tenure)), {
      cleanupTimeout: 0,
    });
    await until(() => calls === 1);
    await stage.depose(a);
    slow.resolve((_request, response) => response.end("old"));
    expect((await send(a.address)).body).toBe(`a ${a.leader.token}`);
  });

  scenario("a follower passes on bodies and end-to-end headers, and no others", async (stage) => {
    const [, b] = await pair(stage, () => async (request, response) => {
      const digest = digestOf(await buffer(request));
      response.writeHead(201, { "set-cookie": ["a=1", "b=2"], connection: "x-back", "x-back": "1" });
      response.end(JSON.stringify({ digest, url: request.url, headers: request.headers }));
    });
    const body = randomBytes(2 ** 20).toString("hex");
    const headers = {
      connection: "x-hop, content-length",
      "x-hop": "1",
      upgrade: "h2c",
      te: "trailers",
      "x-end": "1",
    };
    for (const framing of [{ "content-length": body.length }, { "transfer-encoding": "chunked" }]) {
      const answer = await send(`${b.address}/a%20b?c`, {
        method: "DELETE",
        body,
        headers: { ...headers, ...framing },
      });
      const seen = JSON.parse(answer.body);
      expect(seen).toMatchObject({ digest: digestOf(body), url: "/a%20b?c" });
      expect(seen.headers).toMatchObject({
        "x-end": "1",
        host: new URL(b.address).host,
        "x-forwarded-for": "127.0.0.1",
      });
      for (const name of ["x-hop", "upgrade", "te"]) expect(seen.headers).not.toHaveProperty(name);
      expect([answer.status, answer.headers["set-cookie"], answer.headers["x-back"]]).toEqual([
        201,
        ["a=1", "b=2"],
        undefined,
      ]);
    }
  });

  scenario("a stream runs both ways through a follower, and a caller that leaves ends it", async (stage) => {
    const left = deferred();
    const [, b] = await pair(
      stage,
      () => (request, response) => request.pipe(response).on("close", left.resolve),
    );
    const { request, answer } = open(b.address, { method: "POST" });
    request.write("ping");
    expect(String((await once(await answer, "data"))[0])).toBe("ping");
    request.destroy();
    await left.promise;
  });

  scenario("an upgrade is tunnelled, and ends with its tenure", async (stage) => {
    const upgrade = () => (_request, socket) => {
      socket.write("HTTP/1.1 101 Switching Protocols\r\nConnection: upgrade\r\nUpgrade: echo\r\n\r\n");
      socket.pipe(socket);
    };
    const [a, b] = await pair(stage, naming, { upgrade });
    const closed = [];
    for (const { address } of [a, b]) {
      const { request } = open(address, { headers: { connection: "upgrade", upgrade: "echo" } });
      const [, socket] = await once(request.end(), "upgrade");
      socket.write("ping");
      expect(String((await once(socket, "data"))[0])).toBe("ping");
      closed.push(once(socket, "close"));
    }
    await stage.depose(a, b);
    await Promise.all(closed);
  });

  scenario("a request that the leader may have acted on is never sent again", async (stage) => {
    let calls = 0;
    const [a, b] = await pair(stage, () => () => calls++);
    const answer = send(b.address, { method: "POST", body: "once", headers: { "x-request-id": "mine" } });
    await until(() => calls === 1);
    await stage.depose(a, b);
    expect(await answer).toMatchObject({
      status: 502,
      json: { error: { kind: "unknown-outcome", requestId: "mine" } },
    });
    expect(calls).toBe(1);
  });

  scenario("a handler that throws gives 500, and its words go only to the log", async (stage) => {
    const [, b] = await pair(stage, () => () => Promise.reject(new Error("secret")));
    const { status, body, json } = await send(b.address);
    expect([status, body.includes("secret")]).toEqual([500, false]);
    expect(stage.lines.at(-1)).toMatchObject({
      requestId: json.error.requestId,
      message: expect.stringContaining("secret"),
    });
  });

  scenario("a request cannot circle between copies that advertise the wrong address", async (stage) => {
    const listen = `http://127.0.0.1:${await reservePort()}`;
    await (await stage.outsider()).lock(stage.name, { id: "x", value: listen, ...LONG });
    const b = await stage.service("b", naming, {
      clock: systemClock,
      listen,
      advertise: `http://127.0.0.1:${await reservePort()}`,
    });
    await until(() => b.leader);
    expect((await send(listen)).json.error.message).toContain("does each copy advertise its own address?");
  });

  scenario("a copy that has resigned passes a forwarded request to a later leader", async (stage) => {
    const [a, b] = await pair(stage, naming);
    const { token } = await stage.depose(a, b);
    expect((await send(a.address, { headers: { "tenure-forwarded": token } })).body).toMatch(/^b /);
  });

  scenario("with no leader to reach, a request waits 2 s and then gets 503", async (stage) => {
    const { time, copy } = await behind(stage, "not a URL");
    const answer = send(copy.address);
    await until(() => time.pending === 1);
    const { status, headers } = await answeredAt(time, WAIT_MAX_MS, answer, copy);
    expect([status, headers["retry-after"]]).toEqual([503, "1"]);
  });

  scenario("a request that a dead leader never got is served by the next", async (stage) => {
    const { time, copy, leader } = await behind(stage, `http://127.0.0.1:${await reservePort()}`);
    const answer = send(copy.address, { method: "POST", body: "kept" });
    await until(() => time.pending === 1);
    await leader.release();
    expect((await answer).body).toMatch(/^b /);
  });

  scenario("a frozen leader is waited for a minute, and much less once it is deposed", async (stage) => {
    const ice = await frozen(stage);
    const { time, copy, leader } = await behind(stage, ice.address);
    const first = send(`${copy.address}/first`);
    await until(() => ice.received.includes("/first"));
    expect((await answeredAt(time, ANSWER_MAX_MS, first, copy)).kind).toBe("unknown-outcome");

    const second = open(`${copy.address}/second`);
    second.request.end();
    await until(() => ice.received.includes("/second"));
    await leader.release();
    await until(() => copy.leader?.id === "b");
    expect((await answeredAt(time, DEPOSED_GRACE_MS, second.answer.then(read), copy)).kind).toBe(
      "unknown-outcome",
    );
  });
}
