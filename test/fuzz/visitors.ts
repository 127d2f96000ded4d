// One function for each API. It takes a member, and returns a way to make one wild request of it.
import { Readable } from "node:stream";
import { fromBinary, toJson } from "@bufbuild/protobuf";
import { expect } from "vitest";
import { ServedCall } from "../../sim/served-call.js";
import { Metrics } from "../../src/api/admin/metrics.js";
import { json } from "../../src/api/admin/route.js";
import { adminRoutes } from "../../src/api/admin/routes.js";
import { ConsulApi } from "../../src/api/consul/index.js";
import { GatewayCall } from "../../src/api/etcd/gateway/call.js";
import { readRequests } from "../../src/api/etcd/gateway/requests.js";
import { GATEWAY_ROUTES } from "../../src/api/etcd/gateway/routes.js";
import { Pacer } from "../../src/api/pacer.js";
import { dashboardRoutes } from "../../src/api/ui/routes.js";
import { Status } from "../../src/net/grpc.js";
import { BATCHED_PATHS } from "../../src/protocol/batch.js";
import { Health } from "../../src/protocol/generated/health_pb.js";
import { Library } from "../../src/protocol/generated/library_pb.js";
import { httpHandler } from "../../src/server/listeners/http.js";
import { pathOf } from "../support/grpc.js";
import { inUrl, someOf, times, wildBody, wildEncoding, wildInteger, wildMessage, wildText } from "./wild.js";

export interface Visit {
  /** What was sent, for the report of a fault. */
  readonly input: string;
  /** Whether it may rightly stay open. */
  readonly mayWait: boolean;
  readonly outcome: Promise<string>;
}

const methods = [...GATEWAY_ROUTES.values(), ...Health.methods, ...Library.methods];
export const RPCS = new Map(methods.map((rpc) => [pathOf(rpc), rpc]));
const STATUS_NAMES = Object.keys(Status);

const waits = (rpc) => rpc.methodKind !== "unary" || ["Lock", "Campaign", "AwaitTurn"].includes(rpc.name);
/** Half of the calls go to the few methods that have most of the fields. */
const pickRpc = (dice, all) => dice.pick(dice.chance(0.5) ? all : all.filter(({ name }) => BUSY.test(name)));
const BUSY = /^(Range|Put|Txn|Watch|LeaseGrant|Batch|AwaitTurn)$/;

/** etcd's locks and elections give every refusal the status UNKNOWN, which its gateway turns into 500. */
const isRecipe = (rpc) => ["Lock", "Election"].includes(rpc.parent.name) || rpc.name === "AwaitTurn";
/** Consul answers these with 500 too, and its clients match on the words. */
const CONSUL_500 = new RegExp(
  "^(No path to datacenter|Invalid Behavior|(Invalid )?Session TTL|Must provide Node|Missing (node|check)|" +
    '(invalid|missing) session|\\w+ ".*" was not found in the Raft)',
  "s",
);

/** As in etcd, INTERNAL is the status of bytes that are no message. Nothing else may get it. */
function statusName(rpc, status: number, text: string): string {
  if (status === Status.UNKNOWN) expect(isRecipe(rpc), text).toBe(true);
  if (status !== Status.INTERNAL) return STATUS_NAMES[status];
  expect(text).toContain("error unmarshalling request");
  return "no message";
}

function wildMetadata(dice) {
  if (dice.chance(0.85)) return { ":client-name": "root" };
  const names = someOf(dice, ["token", "authorization", "x-consul-token", "hasleader", ":client-name"], 0.4);
  const opening = () => dice.pick(["", "Bearer ", "Basic ", "Password ", "Password cm9vdA==:"]);
  return Object.fromEntries(names.map((name) => [name, opening() + inUrl(dice, wildText(dice))]));
}

function wildQuery(dice, names, valueFor = (_name) => wildText(dice)) {
  const pairs = someOf(dice, [...names, "__proto__"], dice.pick([0.05, 0.2]));
  return pairs.map((name) => `${name}=${inUrl(dice, valueFor(name))}`).join("&");
}

function grpcRequest(dice, rpc) {
  const message = wildMessage(dice, rpc.input);
  for (const call of rpc.name === "Batch" ? message.calls : []) {
    const inner = RPCS.get(BATCHED_PATHS.get(call.method));
    if (inner) call.request = wildEncoding(dice, inner.input);
  }
  return wildEncoding(dice, rpc.input, message);
}

export function grpcVisitor(dice, { service, clock }, count): () => Visit {
  return () => {
    const rpc = pickRpc(dice, [...RPCS.values()]);
    const requests = times(rpc.methodKind === "bidi_streaming" ? 4 : 1, () => grpcRequest(dice, rpc));
    const outcome = new Promise((resolve) => {
      const call = new ServedCall(service.get(pathOf(rpc)), {
        ...{ clock, metadata: wildMetadata(dice), windowMessages: 2, closed() {} },
        respond(bytes, taken) {
          const { results = [] } = fromBinary(rpc.output, bytes);
          for (const { status, text } of results) count(`${statusName(rpc, status, text)} in a batch`);
          clock.soon(taken);
        },
        end: resolve,
      });
      for (const request of requests) call.request(request);
    }).then((error) => {
      if (error) return statusName(rpc, error.status, error.message);
      return BUSY.test(rpc.name) ? `${rpc.name} OK` : "OK";
    });
    const input = `${rpc.name} ${requests.map((bytes) => Buffer.from(bytes).toString("hex"))}`;
    return { input, mayWait: waits(rpc), outcome };
  };
}

export function gatewayVisitor(dice, { service, clock }): () => Visit {
  const pacer = new Pacer(clock);
  return () => {
    const rpc = pickRpc(dice, [...GATEWAY_ROUTES.values()]);
    const one = () =>
      toJson(rpc.input, wildMessage(dice, rpc.input), { useProtoFieldName: dice.chance(0.5) });
    const body = times(dice.pick([1, 1, 1, 3]), () => wildBody(dice, one())).join("\n");
    const outcome = new Promise((resolve) => {
      const outlet = { write: (line) => Boolean(JSON.parse(line)), end: (...ending) => resolve(ending) };
      const read = () => readRequests(rpc, body, 2 ** 21);
      new GatewayCall(rpc, outlet, pacer).start(service, read, wildMetadata(dice));
    }).then(([status, text]) => {
      const { error, ...whole } = JSON.parse(text || "{}");
      const { code, message } = typeof error === "object" ? error : whole;
      expect(code).not.toBe(Status.INTERNAL);
      if (status === 500) expect(isRecipe(rpc), message).toBe(true);
      return text.includes('"json: ') ? "bad JSON" : String(status);
    });
    return { input: `${rpc.name} ${body}`, mayWait: waits(rpc), outcome };
  };
}

const CONSUL_VERBS =
  "set cas lock unlock delete delete-cas delete-tree get get-tree check-index check-session";
const CONSUL_QUERY =
  "acquire release cas flags index wait keys recurse raw separator stale consistent pretty id address dc token";

export function consulVisitor(dice, { member, authenticator, settings }): () => Visit {
  const api = new ConsulApi(member, authenticator, { settings, random: dice.fork().random });
  const sessions = ["00000000-0000-0000-0000-000000000000"];
  const session = () => (dice.chance(0.8) ? dice.pick(sessions) : wildText(dice));
  const count = () => Number(wildInteger(dice));
  const step = () => ({
    KV: {
      ...{ Verb: dice.pick(CONSUL_VERBS.split(" ")), Key: wildText(dice), Value: "dg==", Session: session() },
      ...Object.fromEntries(someOf(dice, ["Flags", "Index"]).map((name) => [name, count()])),
    },
  });
  const duration = () => dice.pick(["10s", "1h", "0", "1ns", "1.5m", "24h1s", wildText(dice)]);
  const options = () => ({
    ...{ Name: wildText(dice), Node: wildText(dice), TTL: duration(), Behavior: "delete", Checks: [] },
    ...{ LockDelay: dice.chance(0.5) ? duration() : count(), NodeChecks: [wildText(dice)] },
    ...{ ServiceChecks: [{ ID: wildText(dice) }], BearerToken: wildText(dice) },
  });
  const valueFor = (name) => {
    if (name === "acquire" || name === "release") return session();
    if (name === "wait") return duration();
    return ["cas", "flags", "index"].includes(name) ? String(wildInteger(dice)) : wildText(dice);
  };
  const busy = api.routes.filter(([path]) => /kv|txn|create/.test(path));
  return () => {
    const [base, handlers] = dice.pick(dice.chance(0.6) ? busy : api.routes);
    const method = dice.pick(dice.chance(0.95) ? Object.keys(handlers) : ["POST", "OPTIONS", "constructor"]);
    const rest = base.endsWith("/") ? inUrl(dice, base.includes("session") ? session() : wildText(dice)) : "";
    const url = `${base}${rest}?${wildQuery(dice, CONSUL_QUERY.split(" "), valueFor)}`;
    const value =
      base === "/v1/txn"
        ? times(dice.integer(0, 3), step)
        : Object.fromEntries(someOf(dice, Object.entries(options())));
    const body = wildBody(dice, value);
    const outcome = api.answer({ method, url, body, metadata: wildMetadata(dice) }).then((reply) => {
      for (const header of Object.values(reply.headers)) expect(String(header)).not.toMatch(/[\r\n\0]/);
      const answer = reply.headers["Content-Type"] === "application/json" && JSON.parse(String(reply.body));
      if (base.endsWith("create") && answer?.ID) sessions.push(answer.ID);
      if (reply.status === 500) expect(String(reply.body)).toMatch(CONSUL_500);
      if (answer === true && url.includes("acquire=") && method === "PUT") return "a lock";
      if (answer?.Results?.length > 0) return "a transaction";
      return String(reply.status);
    });
    return { input: `${method} ${url} ${body}`, mayWait: url.includes("index="), outcome };
  };
}

const ADMIN_QUERY = "api key skip prefix from limit waiters name only before serializable exclude verbose";
const metrics = new Metrics();

export function adminVisitor(dice, { member, authenticator }): () => Visit {
  const sources = {
    file: async () => json(404, {}),
    requests: () => metrics.traffic.totals(),
    transportWarnings: () => [],
  };
  const routes = new Map([
    ...adminRoutes(member, metrics, authenticator),
    ...dashboardRoutes(member, authenticator, sources),
  ]);
  const posts = [...routes].filter(([, { method }]) => method === "POST");
  const handle = httpHandler(routes, undefined);
  const fields = () => ({
    ...{ name: wildText(dice), member: wildText(dice), version: wildText(dice), nonVoter: dice.chance(0.5) },
    ...{ peerUrls: [dice.pick(["http://y:1", "https://[::1]:65535", wildText(dice)])], only: "tenure" },
    ...{ role: dice.pick(["voter", "learner", "non-voter"]), incarnation: wildInteger(dice).toString(16) },
    ...Object.fromEntries(
      ["featureLevel", "before", "limit"].map((name) => [name, Number(wildInteger(dice))]),
    ),
  });
  return () => {
    const [path, route] = dice.pick(dice.chance(0.5) ? posts : [...routes]);
    const method = dice.chance(0.95) ? route.method : "PUT";
    const valueFor = () => dice.pick([wildText(dice), String(wildInteger(dice)), "consul", "event"]);
    const url = `${path}?${wildQuery(dice, ADMIN_QUERY.split(" "), valueFor)}`;
    const body = wildBody(dice, Object.fromEntries(someOf(dice, Object.entries(fields()), 0.95)));
    const request = Object.assign(Readable.from([body]), { method, url, headers: wildMetadata(dice) });
    let status = 0;
    const writeHead = (given) => {
      status = given;
    };
    const outcome = handle(request, { writeHead, end() {} }).then(() => {
      expect(status).not.toBe(500);
      if (status === 200 && method === "POST") return "a change";
      return String(status);
    });
    return { input: `${method} ${url} ${body}`, mayWait: false, outcome };
  };
}
