import {
  createServer,
  type Http2Server,
  type IncomingHttpHeaders,
  type ServerHttp2Session,
  type ServerHttp2Stream,
} from "node:http2";
import type { Socket } from "node:net";
import type { Service } from "../api/service.js";
import { mark } from "../base/coverage.js";
import type { Logger } from "../base/logger.js";
import { GrpcError, Status } from "../wire/grpc.js";
import { AUTH_IS_OFF, type Visitor } from "./client-door.js";
import { refuse } from "./grpc-call.js";
import { Connection } from "./grpc-connection.js";
import type { ClientLimits } from "./grpc-limits.js";
import { StreamCall } from "./grpc-stream.js";
import { UnaryCall } from "./grpc-unary.js";

const CONTENT_TYPE = /^application\/grpc(?:\+proto)?(?:;|$)/;
/** How many times within `arrivalMaxMs` the calls are checked. A timer for each would slow every call. */
const SWEEPS = 4;

/** A reset or a broken connection is the client's affair, and "close" follows to clean up. */
function ignore(): void {}

/** gRPC on HTTP/2 connections that someone else accepts. */
export class GrpcServer {
  readonly #http2: Http2Server;
  readonly #connections = new Set<Connection>();
  readonly #sweeper: NodeJS.Timeout;
  #sweeps = 0;
  #heldBytes = 0;

  constructor(
    private readonly service: Service,
    private readonly limits: ClientLimits,
    private readonly logger: Logger,
  ) {
    const options = {
      settings: {
        maxConcurrentStreams: limits.streamsMax,
        maxHeaderListSize: limits.headersMaxBytes,
        initialWindowSize: limits.streamWindowBytes,
      },
      // In megabytes. Node counts unsent responses and refuses new calls past this, so one large
      // response would fail its neighbours. `heldMaxBytes` is the bound instead.
      maxSessionMemory: 2 ** 16,
      // A client may cancel all its calls at once. Node before 22.10 keeps these at 1,000 and 33 a second.
      streamResetBurst: limits.streamsMax,
      streamResetRate: limits.streamsMax,
    };
    this.#http2 = createServer(options);
    this.#sweeper = setInterval(() => this.#sweep(), limits.arrivalMaxMs / SWEEPS).unref();
  }

  accept(socket: Socket, visitor: Visitor): void {
    // Node makes the session within `emit`, which is the only tie between the two.
    const serve = (session: ServerHttp2Session): void => this.#serve(session, visitor);
    this.#http2.on("session", serve).emit("connection", socket);
    this.#http2.off("session", serve);
  }

  /** Takes no more calls and ends the streams. Each connection closes when its last call is done. */
  stop(): void {
    clearInterval(this.#sweeper);
    for (const { session, calls } of this.#connections) {
      session.close();
      for (const call of calls) call.stop();
    }
  }

  #serve(session: ServerHttp2Session, visitor: Visitor): void {
    const connection: Connection = new Connection(session, this.limits, (changeBytes) => {
      if (this.#connections.has(connection)) this.#heldBytes += changeBytes;
      if (this.#heldBytes > this.limits.heldMaxBytes) this.#cutLargest();
    });
    this.#connections.add(connection);
    session.setLocalWindowSize(this.limits.connectionWindowBytes);
    session.on("error", ignore);
    session.on("close", () => this.#forget(connection));
    session.on("stream", (stream, headers) => this.#route(connection, visitor, stream, headers));
  }

  #route(
    connection: Connection,
    visitor: Visitor,
    stream: ServerHttp2Stream,
    headers: IncomingHttpHeaders,
  ): void {
    stream.on("error", ignore);
    const { ":method": verb, ":path": path = "", "content-type": type = "" } = headers;
    const method = this.service.get(path);
    Object.assign(headers, visitor.metadata);
    if (!visitor.welcome()) {
      refuse(stream, new GrpcError(Status.UNAVAILABLE, AUTH_IS_OFF));
    } else if (!CONTENT_TYPE.test(type)) {
      const text = "grpc: content-type must be application/grpc; for anything else use HTTP/1.1";
      refuse(stream, new GrpcError(Status.INVALID_ARGUMENT, text), 415);
    } else if (verb !== "POST") {
      refuse(stream, new GrpcError(Status.INTERNAL, "grpc: the HTTP method must be POST"), 405);
    } else if (!method) {
      refuse(stream, new GrpcError(Status.UNIMPLEMENTED, `unknown method ${path.slice(0, 200)}`));
    } else if (method.kind === "unary") {
      new UnaryCall(stream, connection, method, headers);
    } else {
      new StreamCall(stream, connection, method, headers);
    }
  }

  #sweep(): void {
    const beforeMs = performance.now() - this.limits.arrivalMaxMs;
    const probing = ++this.#sweeps % SWEEPS === 0;
    for (const connection of this.#connections) {
      for (const call of connection.calls) call.expire(beforeMs);
      if (probing) connection.probe();
    }
  }

  /** Refusing whoever asks next would let one client that does not read starve all the others. */
  #cutLargest(): void {
    mark("grpc: cut the connection that held the most memory");
    const largest = [...this.#connections].reduce((a, b) => (b.heldBytes > a.heldBytes ? b : a));
    const { address, heldBytes, session } = largest;
    this.logger.warn(
      { client: address, heldBytes, limitBytes: this.limits.heldMaxBytes },
      "closed a client's connection: its open calls and unread responses held too much memory",
    );
    this.#forget(largest);
    session.destroy();
  }

  #forget(connection: Connection): void {
    if (this.#connections.delete(connection)) this.#heldBytes -= connection.heldBytes;
  }
}
