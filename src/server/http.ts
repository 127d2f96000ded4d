import type { IncomingMessage, ServerResponse } from "node:http";
import { type Answer, failure, type Route } from "../api/admin/route.js";
import { VERSION } from "../base/version.js";
import { readJson } from "../wire/admin-call.js";

/** Serves routes over HTTP/1.1. */
export function httpHandler(
  routes: ReadonlyMap<string, Route>,
): (request: IncomingMessage, response: ServerResponse) => Promise<void> {
  return async (request, response) => {
    const route = routes.get(request.url?.split("?")[0] ?? "");
    const { status, contentType, body } = route
      ? await answer(route, request)
      : failure(404, "no-route", `no such route; this port serves gRPC and ${[...routes.keys()].join(", ")}`);
    request.resume();
    response.writeHead(status, {
      "content-type": contentType,
      "content-length": Buffer.byteLength(body),
      "x-content-type-options": "nosniff",
      "tenure-version": VERSION,
      ...(route && { allow: route.method }),
    });
    response.end(body);
  };
}

async function answer(route: Route, request: IncomingMessage): Promise<Answer> {
  const method = request.method === "HEAD" ? "GET" : request.method;
  if (method !== route.method) return failure(405, "method", `this route takes only ${route.method}`);
  if (method === "GET") return route.answer({});
  // A browser names the page's origin in every POST, and no page has any business changing a cluster.
  if (request.headers.origin !== undefined)
    return failure(403, "origin", "a web page may not call this route");
  const body = await readJson(request).catch(() => undefined);
  if (typeof body !== "object" || body === null) {
    return failure(400, "option", "the body must be a JSON object of at most 1 MiB");
  }
  return route.answer({ ...body });
}
