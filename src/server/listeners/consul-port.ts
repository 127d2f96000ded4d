import type { IncomingMessage, ServerResponse } from "node:http";
import type { Socket } from "node:net";
import { BODY_MAX_BYTES, type ConsulRequest } from "../../api/consul/call.js";
import type { ConsulApi } from "../../api/consul/index.js";
import { type Reply, text } from "../../api/consul/reply.js";
import { mark } from "../../base/coverage.js";
import { messageOf } from "../../base/errors.js";
import type { Logger } from "../../base/logger.js";
import { countRefusal } from "../../base/refusals.js";
import { VERSION } from "../../base/version.js";
import { CLIENT_LIMITS, type ClientLimits } from "./grpc/limits.js";

/** What an open request costs. Node reads on while a client pipelines requests that are not yet answered. */
const REQUEST_BYTES = 8192;
/** What keeping a chunk costs beside its bytes. A client may send many small ones. */
const CHUNK_BYTES = 256;
const NO_BODY = Buffer.alloc(0);

/** One request, until its reply has been sent or its socket has closed. */
interface Exchange extends ConsulRequest {
  body: Buffer;
  heldBytes: number;
  sending?: Buffer;
}

/** Consul's API, on HTTP/1.1 requests that someone else accepts. */
export class ConsulPort {
  readonly #open = new Map<Socket, Set<Exchange>>();
  /** How many sockets each body is being sent on. Queries that woke together share one, which counts once. */
  readonly #sharers = new Map<Buffer, number>();
  #heldBytes = 0;
  #stopped = false;

  constructor(
    private readonly api: Pick<ConsulApi, "answer" | "stop">,
    private readonly logger: Logger,
    private readonly limits: ClientLimits = CLIENT_LIMITS,
  ) {}

  serve(request: IncomingMessage, response: ServerResponse): void {
    const { socket, headers, method = "", url = "" } = request;
    if (socket.destroyed) return;
    const exchange: Exchange = { method, url, metadata: headers, body: NO_BODY, heldBytes: 0 };
    this.#exchangesOn(socket).add(exchange);
    this.#hold(exchange, REQUEST_BYTES + url.length);
    const send = (reply: Reply): void => this.#send(socket, exchange, response, reply);
    const chunks: Buffer[] = [];
    let bytes = 0;
    // The rest of a body that is too long is read and dropped, so that the client gets to read why.
    request.on("data", (chunk: Buffer) => {
      bytes += chunk.length;
      if (bytes > BODY_MAX_BYTES) return;
      chunks.push(chunk);
      this.#hold(exchange, chunk.length + CHUNK_BYTES);
    });
    request.on("end", () => {
      if (bytes > BODY_MAX_BYTES) {
        countRefusal("request_size");
        return send(text(413, `Request body(${bytes} bytes) too large, max size: ${BODY_MAX_BYTES} bytes.`));
      }
      if (bytes > 0) exchange.body = Buffer.concat(chunks.splice(0));
      this.api.answer(exchange).then(send, (error) => send(this.#bug(error)));
    });
  }

  /** Fails the blocking queries. Each connection closes after its next reply. */
  stop(): void {
    this.#stopped = true;
    this.api.stop();
  }

  #send(socket: Socket, exchange: Exchange, response: ServerResponse, reply: Reply): void {
    if (exchange.gone) return;
    const { status, headers, body } = reply;
    if (this.#stopped) response.shouldKeepAlive = false;
    response.writeHead(status, {
      "Content-Length": Buffer.byteLength(body),
      "X-Content-Type-Options": "nosniff",
      "Tenure-Version": VERSION,
      ...headers,
    });
    response.end(body, () => this.#release(socket, exchange));
    if (typeof body !== "string") {
      exchange.sending = body;
      this.#share(body, 1);
    }
    this.#hold(exchange, typeof body === "string" ? body.length : 0);
  }

  #bug(error: unknown): Reply {
    this.logger.error({ error: messageOf(error) }, "a request to Consul's API failed unexpectedly");
    return text(500, "internal error; see this member's log");
  }

  #exchangesOn(socket: Socket): Set<Exchange> {
    const known = this.#open.get(socket);
    if (known) return known;
    const exchanges = new Set<Exchange>();
    this.#open.set(socket, exchanges);
    socket.on("close", () => this.#forget(socket));
    return exchanges;
  }

  #forget(socket: Socket): void {
    for (const exchange of this.#open.get(socket) ?? []) this.#release(socket, exchange);
    this.#open.delete(socket);
  }

  #release(socket: Socket, exchange: Exchange): void {
    if (!this.#open.get(socket)?.delete(exchange)) return;
    this.#heldBytes -= exchange.heldBytes;
    if (exchange.sending) this.#share(exchange.sending, -1);
    exchange.gone = true;
    exchange.onGone?.();
  }

  #share(body: Buffer, change: 1 | -1): void {
    const before = this.#sharers.get(body) ?? 0;
    const after = before + change;
    if (after === 0) this.#sharers.delete(body);
    else this.#sharers.set(body, after);
    if (before === 0 || after === 0) this.#heldBytes += change * body.length;
  }

  #hold(exchange: Exchange, bytes: number): void {
    if (exchange.gone) return;
    exchange.heldBytes += bytes;
    this.#heldBytes += bytes;
    if (this.#heldBytes > this.limits.heldMaxBytes) this.#cutLargest();
  }

  #cutLargest(): void {
    mark("consul: cut the connection that held the most memory");
    countRefusal("slow_reader");
    const weights = Array.from(this.#open, ([socket, exchanges]) => {
      let heldBytes = 0;
      for (const { heldBytes: own, sending } of exchanges)
        heldBytes += own + (sending ? sending.length / (this.#sharers.get(sending) ?? 1) : 0);
      return { socket, heldBytes };
    });
    const { socket, heldBytes } = weights.reduce((a, b) => (b.heldBytes > a.heldBytes ? b : a));
    this.logger.warn(
      { client: socket.remoteAddress, heldBytes, limitBytes: this.limits.heldMaxBytes },
      "closed a client's HTTP connection: its unread responses and open requests held too much memory",
    );
    this.#forget(socket);
    socket.destroy();
  }
}
