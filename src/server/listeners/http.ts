import type { IncomingMessage, ServerResponse } from "node:http";
import { probeRequestOf } from "../../api/admin/probes.js";
import { type Answer, failure, type Route } from "../../api/admin/route.js";
import { isGatewayPath } from "../../api/etcd/gateway/routes.js";
import type { Metadata } from "../../api/service.js";
import { DEPTH_MAX, nestsTooDeep } from "../../base/nesting.js";
import { VERSION } from "../../base/version.js";
import { readJson } from "../../net/body.js";
import { DASHBOARD_PATH, VIEWS_PATH } from "../../protocol/dashboard.js";
import type { ConsulPort } from "./consul-port.js";
import type { Gateway } from "./gateway.js";

/** Every connection may hold this much before it has shown who it is. The largest request, a join, takes less. */
const BODY_MAX_BYTES = 16 * 1024;

/** Serves routes, the gateway and Consul's API over HTTP/1.1. */
export function httpHandler(
  routes: ReadonlyMap<string, Route>,
  gateway: Gateway,
  consul?: ConsulPort,
): (request: IncomingMessage, response: ServerResponse) => Promise<void> {
  return async (request, response) => {
    const path = request.url?.split("?")[0] ?? "";
    if (isGatewayPath(path)) {
      gateway.serve(path, request, response, metadataOf(request));
      return;
    }
    if (consul && path.startsWith("/v1/")) {
      consul.serve(request, response);
      return;
    }
    const route = fileRoute(routes, path) ?? probeRoute(routes, request) ?? routes.get(path);
    const { status, contentType, body, headers } = route
      ? await answer(route, request)
      : failure(
          404,
          "no-route",
          `no such route; this port serves gRPC, /v3/, /v1/ and ${[...routes.keys()].filter((each) => !each.startsWith(VIEWS_PATH)).join(", ")}`,
        );
    request.resume();
    response.writeHead(status, {
      "content-type": contentType,
      "content-length": Buffer.byteLength(body),
      "x-content-type-options": "nosniff",
      "tenure-version": VERSION,
      ...(route && { allow: route.method }),
      ...headers,
    });
    response.end(body);
  };
}

/** One route has all of the dashboard's files. Its links are relative, so that a proxy may put it under a prefix. */
function fileRoute(routes: ReadonlyMap<string, Route>, path: string): Route | undefined {
  const files = routes.get(DASHBOARD_PATH);
  if (!files || !`${path}/`.startsWith(DASHBOARD_PATH) || path.startsWith(VIEWS_PATH)) return undefined;
  const moved = {
    status: 302,
    contentType: "text/plain",
    body: "",
    headers: { location: `.${DASHBOARD_PATH}` },
  };
  const file = path.slice(DASHBOARD_PATH.length);
  return { method: "GET", answer: () => (path.startsWith(DASHBOARD_PATH) ? files.answer({ file }) : moved) };
}

/** One route has a probe and all of its checks. */
export function probeRoute(
  routes: ReadonlyMap<string, Route>,
  { url = "" }: IncomingMessage,
): Route | undefined {
  const probe = probeRequestOf(url);
  const route = probe && routes.get(probe.path);
  return route && { ...route, answer: () => route.answer(probe.query) };
}

/** As in etcd, a header reaches gRPC's metadata under the prefix `Grpc-Metadata-`. No client can send a colon. */
function metadataOf({ headers }: IncomingMessage): Metadata {
  return {
    authorization: headers.authorization ?? headers["grpc-metadata-authorization"],
    token: headers["grpc-metadata-token"],
    hasleader: headers["grpc-metadata-hasleader"],
    ":client-name": headers[":client-name"],
    ":client-address": headers[":client-address"],
  };
}

function queryOf({ url = "" }: IncomingMessage): Record<string, string> {
  return Object.fromEntries(new URLSearchParams(url.replace(/^[^?]*/, "")));
}

async function answer(route: Route, request: IncomingMessage): Promise<Answer> {
  const method = request.method === "HEAD" ? "GET" : request.method;
  if (method !== route.method) return failure(405, "method", `this route takes only ${route.method}`);
  if (method === "GET") return route.answer(queryOf(request), metadataOf(request));
  // A browser names the page's origin in every POST, and no page has any business changing a cluster.
  if (request.headers.origin !== undefined)
    return failure(403, "origin", "a web page may not call this route");
  const body = await readJson(request, BODY_MAX_BYTES).catch(() => undefined);
  if (typeof body !== "object" || body === null) {
    return failure(400, "option", "the body must be a JSON object of at most 16 KiB");
  }
  if (nestsTooDeep(body)) return failure(400, "option", `the body is nested more than ${DEPTH_MAX} deep`);
  return route.answer({ ...body }, metadataOf(request));
}
