// The leader's routes. docs/curator.md lists them.
import type { ServerResponse } from "node:http";
import { present } from "../../base/assert.js";
import type { RequestHandler } from "../api.js";
import { CuratorError, quote } from "../errors.js";
import { parseObject, readText } from "../http/body.js";
import { sendJson, targetOf } from "../http/reply.js";
import type { Message } from "../proof.js";
import type { Access } from "./access.js";
import * as edits from "./edits.js";
import { type NodeRecord, parseName, parsePublicKey, parseStatus } from "./node.js";
import { clusterInfo, list, watchQueryOf } from "./queries.js";
import type { Registry } from "./registry.js";

export const BODY_MAX_BYTES = 32 * 1024;

export interface Policy {
  readonly access: Access;
  readonly autoApprove: boolean;
  onHeartbeat(): void;
}

interface Call extends Message {
  readonly registry: Registry;
  readonly policy: Policy;
  /** The node in the path, if there is one. */
  readonly name: string;
  readonly query: string;
  readonly authorization: string | undefined;
  readonly response: ServerResponse;
}

/** Gives the answer, or nothing if it has sent its own. */
type Route = (call: Call) => object | undefined | Promise<object | undefined>;

async function change({ registry, name }: Call, edit: edits.Edit): Promise<NodeRecord> {
  return present((await registry.writer.edit(name, edit)).after, "only a deletion leaves no record");
}

const OPERATOR_ROUTES: Readonly<Record<string, Route>> = {
  "GET /v1/cluster": ({ registry }) => clusterInfo(registry),
  "GET /v1/nodes": ({ registry, query }) => list(registry, query),
  "GET /v1/nodes/NAME": ({ registry, name }) => registry.view(registry.find(name)),
  "PATCH /v1/nodes/NAME": async (call) =>
    call.registry.view(await change(call, edits.patch(parseObject(call.body)))),
  "POST /v1/nodes/NAME/approve": async (call) => call.registry.view(await change(call, edits.approve)),
  "POST /v1/nodes/NAME/decommission": async (call) =>
    call.registry.view(await change(call, edits.decommission)),
  async "DELETE /v1/nodes/NAME"({ registry, name }) {
    return { name, deleted: (await registry.writer.edit(name, edits.remove)).before !== undefined };
  },
  async "GET /v1/watch"({ registry, query, response }) {
    const watch = watchQueryOf(query);
    await registry.streams.send(response, (signal) => registry.watches.events(watch, signal));
    return undefined;
  },
};

/** The record of the node in the path, if the call is proved by that very node's key. */
function caller(call: Call): NodeRecord {
  const { registry, name, authorization } = call;
  const { sessions } = registry;
  const session = sessions.check(name, authorization, call, () => registry.find(name).publicKey);
  sessions.keep(name, session);
  return registry.find(name);
}

const NODE_ROUTES: Readonly<Record<string, Route>> = {
  async "POST /v1/nodes/NAME/register"(call) {
    const { registry, policy, name } = call;
    const body = parseObject(call.body);
    const session = registry.sessions.check(name, call.authorization, call, () =>
      parsePublicKey(body.publicKey),
    );
    const status = parseStatus(body.status);
    let record = registry.records.get(name);
    // A node that is registered needs neither the join token nor a store that takes writes.
    if (record?.publicKey !== session.publicKey) {
      policy.access.checkJoin(body.joinToken);
      record = await change(
        call,
        edits.register(session.publicKey, status, policy.autoApprove ? "STANDBY" : "NEW"),
      );
    }
    if (registry.records.get(name)?.publicKey === session.publicKey) {
      registry.sessions.keep(name, session);
      registry.heartbeat(record, status);
    }
    return { state: record.state };
  },
  "POST /v1/nodes/NAME/heartbeat"(call) {
    const record = caller(call);
    call.registry.heartbeat(record, parseStatus(parseObject(call.body).status));
    call.policy.onHeartbeat();
    return { state: record.state };
  },
  async "POST /v1/nodes/NAME/commit"(call) {
    return { state: (await change(call, edits.by(caller(call).publicKey, edits.commit))).state };
  },
};

export const ROUTES = [...Object.keys(OPERATOR_ROUTES), ...Object.keys(NODE_ROUTES)];

function noRoute(path: string, pattern: string): CuratorError {
  const allow = ROUTES.flatMap((route) => (route.endsWith(` ${pattern}`) ? route.split(" ", 1) : [])).join(
    ", ",
  );
  return allow === ""
    ? new CuratorError("not-found", `there is no route ${quote(path)}; try /v1/nodes`)
    : new CuratorError("wrong-method", `${pattern} takes ${allow}`, { allow });
}

export function handlerOf(registry: Registry, policy: Policy): RequestHandler {
  return async (request, response) => {
    const { method = "", url = "", headers } = request;
    const [path, query] = targetOf(request);
    const [, named, action] = /^\/v1\/nodes\/([^/]+)(.*)$/.exec(path) ?? [];
    const pattern = named === undefined ? path : `/v1/nodes/NAME${action}`;
    const nodeRoute = NODE_ROUTES[`${method} ${pattern}`];
    const route = nodeRoute ?? OPERATOR_ROUTES[`${method} ${pattern}`];
    if (!route) throw noRoute(path, pattern);
    if (!nodeRoute) policy.access.checkOperator(request);
    const name = named === undefined ? "" : parseName(named);
    const body = await readText(request, BODY_MAX_BYTES);
    registry.checkStanding();
    const { authorization } = headers;
    const answer = await route({
      registry,
      policy,
      method,
      path: url,
      body,
      name,
      query,
      authorization,
      response,
    });
    if (answer) sendJson(response, answer);
  };
}
