import type { IncomingMessage, ServerResponse } from "node:http";
import { type Answer, json, type Route } from "../api/admin/routes.js";

/** Serves routes over HTTP/1.1. A request's body is read and dropped. */
export function httpHandler(
  routes: ReadonlyMap<string, Route>,
): (request: IncomingMessage, response: ServerResponse) => Promise<void> {
  const answer = ({ url = "", method }: IncomingMessage): Answer | Promise<Answer> => {
    const route = routes.get(url.split("?")[0] ?? "");
    if (route === undefined) {
      return json(404, {
        error: `no such route; this port serves gRPC and ${[...routes.keys()].join(", ")}`,
      });
    }
    return method === "GET" || method === "HEAD"
      ? route()
      : json(405, { error: "this route takes only GET" });
  };
  return async (request, response) => {
    request.resume();
    const { status, contentType, body } = await answer(request);
    response.writeHead(status, {
      "content-type": contentType,
      "content-length": Buffer.byteLength(body),
      "x-content-type-options": "nosniff",
      allow: "GET, HEAD",
    });
    response.end(body);
  };
}
