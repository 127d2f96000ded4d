import { expect } from "vitest";
import { ConsulApi } from "../../src/api/consul/index.js";

const apis = new WeakMap();

export function apiOf(world, { run }) {
  if (!apis.has(run))
    apis.set(
      run,
      new ConsulApi(run.member, run.authenticator, { settings: run.settings, random: world.dice.random }),
    );
  return apis.get(run);
}

/** Begins a request, such as "PUT kv/k", and lets no time pass. Its `reply` appears once it is answered. */
export function begin(world, machine, line, body = "", metadata = {}) {
  const [method, path] = line.split(" ");
  const bytes = Buffer.from(typeof body === "string" ? body : JSON.stringify(body));
  const request = { method, url: `/v1/${path}`, metadata, body: bytes };
  const call = { request, reply: undefined };
  call.done = apiOf(world, machine)
    .answer(request)
    .then(({ status, headers, body: answer }) => {
      const text = String(answer);
      const json = headers["Content-Type"] === "application/json" ? JSON.parse(text) : undefined;
      const index = headers["X-Consul-Index"];
      call.reply = { status, headers, text, json, index, body: answer, atMs: world.time.nowMs };
      return call.reply;
    });
  return call;
}

/** Requests that let time pass, by default to the leader. */
export function consulIn(world, metadata = {}) {
  const ask = async (line, body = "", via = undefined) =>
    world.settle(begin(world, via ?? (await world.leader()), line, body, metadata).done);
  const ok = async (...request) => {
    const reply = await ask(...request);
    expect(reply, request[0]).toMatchObject({ status: 200 });
    return reply.json;
  };
  const session = async (options, via) => (await ok("PUT session/create", options, via)).ID;
  const acquire = (key, id, via) => ok(`PUT kv/${key}?acquire=${id}`, "", via);
  const holderOf = async (key, via) => (await ok(`GET kv/${key}`, "", via))[0].Session;
  return { ask, ok, session, acquire, holderOf };
}

/** Returns the way to let time pass until so many seconds from now. */
export function stopwatch(world) {
  const startMs = world.time.nowMs;
  return (seconds) => world.advance(startMs + seconds * 1000 - world.time.nowMs);
}
