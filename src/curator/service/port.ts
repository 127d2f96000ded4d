import { once } from "node:events";
import http, { type IncomingMessage, ServerResponse } from "node:http";
import https from "node:https";
import type { AddressInfo, Socket } from "node:net";
import { hostname } from "node:os";
import type { Clock } from "../../base/clock.js";
import { messageOf, OptionError } from "../../base/errors.js";
import { endpointOf, isSecure, isWildcard, withPort } from "../../base/urls.js";
import type { Certificates } from "../../net/tls/certificates.js";
import type { CopyOptions } from "../api.js";
import { IDLE_MS } from "../http/client.js";
import { parseOrigin } from "../options.js";
import { inOrder } from "./pipeline.js";

const CONNECTIONS_MAX = 131_072;
/** A whole fleet connects at once when a copy dies. The system may allow less. */
const BACKLOG = 16_384;
const HEADERS_MAX_MS = 20_000;
const DRAIN_MAX_MS = 1000;

export interface Exchange {
  readonly request: IncomingMessage;
  readonly response: ServerResponse;
  /** Present for an upgrade: what has come after its headers. */
  readonly head?: Buffer;
}

export function addressesOf(options: CopyOptions): { listen: string; advertise: string } {
  const listen = parseOrigin("listen", options.listen);
  const named = isWildcard(listen) ? listen.replace(/\/\/.*:/, `//${hostname().toLowerCase()}:`) : listen;
  const advertise = options.advertise === undefined ? named : parseOrigin("advertise", options.advertise);
  if (isWildcard(advertise) || (options.advertise !== undefined && advertise.endsWith(":0"))) {
    throw new OptionError(
      `no other copy can reach this one at ${advertise}: advertise its real address and port`,
    );
  }
  return { listen, advertise };
}

function serverFor(listen: string, certificates: Certificates | undefined): http.Server {
  return isSecure(listen)
    ? https.createServer({ ...certificates?.current.options, handshakeTimeout: HEADERS_MAX_MS })
    : http.createServer();
}

/** A copy's listening port, which outlives its tenures. */
export class Port {
  readonly #server: http.Server;
  readonly #sockets = new Set<Socket>();

  constructor(
    private readonly clock: Clock,
    private readonly options: CopyOptions,
    private readonly certificates: Certificates | undefined,
    uploadMaxMs: number,
  ) {
    this.#server = Object.assign(serverFor(addressesOf(options).listen, certificates), {
      keepAliveTimeout: IDLE_MS.copy,
      headersTimeout: HEADERS_MAX_MS,
      requestTimeout: uploadMaxMs,
      maxConnections: CONNECTIONS_MAX,
    });
    this.#server.on("connection", (socket) => {
      this.#sockets.add(socket);
      socket.on("close", () => this.#sockets.delete(socket));
    });
  }

  get inUse(): boolean {
    return this.#sockets.size > 0;
  }

  /** Resolves to the address to advertise. */
  async open(): Promise<string> {
    const { listen, advertise } = addressesOf(this.options);
    const where = { ...endpointOf(listen), backlog: BACKLOG };
    await once(this.#server.listen(where), "listening").catch((error) => {
      throw new OptionError(`cannot listen on ${listen}: ${messageOf(error)}; choose another address`);
    });
    const { port } = this.#server.address() as AddressInfo;
    return advertise.endsWith(":0") ? withPort(advertise, port) : advertise;
  }

  serve(upgrades: boolean, take: (exchange: Exchange) => void, onError: (error: Error) => void): void {
    this.#server.on("error", onError);
    this.#server.on("request", (request, response) => inOrder(response, () => take({ request, response })));
    if (!upgrades) return;
    this.#server.on("upgrade", (request, _socket, head) => {
      // Node has let go of the connection, so an upgrade that is refused needs a response made for it.
      const socket = request.socket.on("error", () => {});
      const response = new ServerResponse(request).on("finish", () => socket.destroySoon());
      response.shouldKeepAlive = false;
      try {
        response.assignSocket(socket);
      } catch {
        // It was sent behind a request that is still being answered.
        return void socket.destroy();
      }
      take({ request, response, head });
    });
  }

  /** For the connections that come from now on. */
  takeUpCertificates(): void {
    if (this.certificates && this.#server instanceof https.Server)
      this.#server.setSecureContext(this.certificates.current.options);
  }

  /** Requests under way get a moment to finish. */
  async close(): Promise<void> {
    const timer = this.clock.after(DRAIN_MAX_MS, () => {
      for (const socket of this.#sockets) socket.destroy();
    });
    await new Promise((resolve) => this.#server.close(resolve));
    timer.cancel();
  }
}
