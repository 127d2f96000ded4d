import type { IncomingMessage, ServerResponse } from "node:http";
import { probeRequestOf, recoveryProbeRoutes } from "../../api/admin/probes.js";
import { failure } from "../../api/admin/route.js";
import type { Logger } from "../../base/logger.js";
import { isSecure } from "../../base/urls.js";
import type { Config } from "../config/config.js";
import type { ClientAcceptorOptions } from "./client-acceptor.js";
import { type ClientListener, listenForClients } from "./client-listener.js";
import { probeRoute } from "./http.js";
import { listenOn } from "./listen.js";

type Handler = (request: IncomingMessage, response: ServerResponse) => void;

/** What tells nothing of keys and changes nothing. */
const ROUTES = ["/metrics", "/health", "/readyz", "/livez"];
const RECOVERING = "this member is reading its data directory";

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

  async open(tls: ClientAcceptorOptions["tls"]): Promise<void> {
    const { hosts, limits, listenMetricsUrls } = this.config;
    const http: Handler = (request, response) => {
      if (ROUTES.includes(pathOf(request))) return this.#handler(request, response);
      response.writeHead(404, { "content-type": "text/plain", connection: "close" });
      response.end(`this port serves only ${ROUTES.join(", ")}\n`);
    };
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

async function answerWhileRecovering(request: IncomingMessage, response: ServerResponse): Promise<void> {
  const route = probeRoute(new Map(recoveryProbeRoutes(RECOVERING)), request);
  const { status, contentType, body } = (await route?.answer({})) ?? failure(503, "recovering", RECOVERING);
  request.resume();
  response.writeHead(status, { "content-type": contentType }).end(body);
}

function pathOf({ url = "" }: IncomingMessage): string {
  return probeRequestOf(url)?.path ?? url.split("?")[0] ?? "";
}
