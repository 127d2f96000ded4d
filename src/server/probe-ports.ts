import type { IncomingMessage, ServerResponse } from "node:http";
import { verdict } from "../api/admin/probes.js";
import type { Logger } from "../base/logger.js";
import { isSecure } from "../base/urls.js";
import type { DoorOptions } from "./client-door.js";
import { type ClientListener, listenForClients } from "./client-listener.js";
import type { Config } from "./config.js";
import { listenOn } from "./listen.js";

type Handler = (request: IncomingMessage, response: ServerResponse) => void;

/** What tells nothing of keys and changes nothing. */
const ROUTES = ["/metrics", "/health", "/readyz", "/livez"];

/**
 * The ports of --listen-metrics-urls. They open before recovery, so that a long one is not taken for a hang.
 * The client ports do not: a refused connection is how a client knows that its write was never sent.
 */
export class ProbePorts {
  readonly #listeners: ClientListener[] = [];
  #handler: Handler = answerWhileRecovering;

  constructor(
    private readonly config: Config,
    private readonly logger: Logger,
  ) {}

  async open(tls: DoorOptions["tls"]): Promise<void> {
    const { hosts, limits, listenMetricsUrls } = this.config;
    const http = withEtcdLiveness((request, response) => {
      if (ROUTES.includes(pathOf(request))) return this.#handler(request, response);
      response.writeHead(404, { "content-type": "text/plain", connection: "close" });
      response.end(`this port serves only ${ROUTES.join(", ")}\n`);
    });
    const options = { service: new Map(), http, logger: this.logger, hosts, limits };
    for (const url of listenMetricsUrls) {
      const listener = await listenOn("--listen-metrics-urls", url, (at) =>
        listenForClients({ ...at, ...options, tls: isSecure(url) ? tls : undefined }),
      );
      this.#listeners.push(listener);
    }
  }

  /** From now on the client ports' handler answers. */
  serve(handler: Handler): void {
    this.#handler = handler;
  }

  async close(): Promise<void> {
    await Promise.all(this.#listeners.map((listener) => listener.close()));
  }
}

/** Older manifests for etcd ask this to learn that a member is alive, and restart one that says no. */
export function withEtcdLiveness(handler: Handler): Handler {
  return (request, response) => {
    if (/^\/health\?(.*&)?serializable=true(&|$)/.test(request.url ?? "")) request.url = "/livez";
    handler(request, response);
  };
}

function answerWhileRecovering(request: IncomingMessage, response: ServerResponse): void {
  const reason = pathOf(request) === "/livez" ? undefined : "this member is reading its data directory";
  const { status, contentType, body } = verdict(reason);
  request.resume();
  response.writeHead(status, { "content-type": contentType }).end(body);
}

function pathOf({ url = "" }: IncomingMessage): string {
  return url.split("?")[0] ?? "";
}
