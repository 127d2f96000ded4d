import type { IncomingMessage, ServerResponse } from "node:http";

type Handler = (request: IncomingMessage, response: ServerResponse) => void;

/** Kubernetes probes etcd at the last two. A member that answers at all is alive, quorum or not. */
const ROUTES = new Map(
  Object.entries({
    "/metrics": "/metrics",
    "/health": "/health",
    "/readyz": "/health",
    "/livez": "/version",
  }),
);

/** Narrows the client port's handler to what tells nothing of keys and changes nothing. */
export function metricsOnly(handler: Handler): Handler {
  return (request, response) => {
    const [path = "", query = ""] = request.url?.split("?") ?? [];
    const route = ROUTES.get(path);
    if (route === undefined) {
      response.writeHead(404, { "content-type": "text/plain", connection: "close" });
      response.end(`this port serves only ${[...ROUTES.keys()].join(", ")}\n`);
      return;
    }
    // Older manifests ask this to learn that a member is alive, and restart one that says no.
    request.url = path === "/health" && /\bserializable=true\b/.test(query) ? "/version" : route;
    handler(request, response);
  };
}
