import { type IncomingMessage, type ServerResponse, STATUS_CODES } from "node:http";
import type { Socket } from "node:net";
import { rpcAt } from "../../api/etcd/gateway/routes.js";
import { Pacer } from "../../api/pacer.js";
import { AS_JSON } from "../../api/response-limit.js";
import type { Metadata, Service } from "../../api/service.js";
import { systemClock } from "../../base/clock.js";
import { mark } from "../../base/coverage.js";
import type { Logger } from "../../base/logger.js";
import { countRefusal } from "../../base/refusals.js";
import { GatewayConnection } from "./gateway-connection.js";
import { CLIENT_LIMITS, type ClientLimits } from "./grpc/limits.js";

/** etcd's JSON gateway, on HTTP/1.1 requests that someone else accepts. */
export class Gateway {
  readonly #connections = new Map<Socket, GatewayConnection>();
  readonly #pacer = new Pacer(systemClock);
  #heldBytes = 0;

  constructor(
    private readonly service: Service,
    private readonly logger: Logger,
    private readonly limits: ClientLimits = CLIENT_LIMITS,
  ) {}

  serve(path: string, request: IncomingMessage, response: ServerResponse, metadata: Metadata): void {
    const rpc = rpcAt(path);
    if (rpc && request.method === "POST") {
      if (!request.socket.destroyed)
        this.#connectionOf(request.socket).serve(rpc, request, response, { ...metadata, [AS_JSON]: "true" });
      return;
    }
    const status = rpc ? 405 : 404;
    response.writeHead(status, {
      "content-type": "text/plain; charset=utf-8",
      ...(rpc && { allow: "POST" }),
    });
    response.end(`${STATUS_CODES[status]}\n`);
  }

  /** Ends the streams. Each connection closes when its last call is done. */
  stop(): void {
    for (const connection of this.#connections.values()) connection.stop();
  }

  #connectionOf(socket: Socket): GatewayConnection {
    const known = this.#connections.get(socket);
    if (known) return known;
    const connection = new GatewayConnection(
      socket,
      this.service,
      this.limits,
      this.#pacer,
      (changeBytes) => {
        if (this.#connections.has(socket)) this.#heldBytes += changeBytes;
        if (this.#heldBytes > this.limits.heldMaxBytes) this.#cutLargest();
      },
    );
    this.#connections.set(socket, connection);
    socket.on("close", () => this.#forget(connection));
    return connection;
  }

  #cutLargest(): void {
    mark("gateway: cut the connection that held the most memory");
    countRefusal("slow_reader");
    const largest = [...this.#connections.values()].reduce((a, b) => (b.heldBytes > a.heldBytes ? b : a));
    const { socket, heldBytes } = largest;
    this.logger.warn(
      { client: socket.remoteAddress, heldBytes, limitBytes: this.limits.heldMaxBytes },
      "closed a client's HTTP connection: its unread responses and open requests held too much memory",
    );
    this.#forget(largest);
    largest.close();
  }

  #forget({ socket, heldBytes }: GatewayConnection): void {
    if (this.#connections.delete(socket)) this.#heldBytes -= heldBytes;
  }
}
