import { once } from "node:events";
import { createServer as createHttpServer, type IncomingMessage, type ServerResponse } from "node:http";
import { type AddressInfo, createServer, type Socket } from "node:net";
import type { Service } from "../../api/service.js";
import { messageOf } from "../../base/errors.js";
import { countRefusal } from "../../base/refusals.js";
import { TLS_ON_PLAIN_PORT } from "../tls/acceptor.js";
import { type KnownHosts, refuseForeignPage } from "./browser-guard.js";
import { ClientAcceptor, type ClientAcceptorOptions, type RemoteClient } from "./client-acceptor.js";
import { refuseSurplus } from "./client-refusal.js";
import { CLIENT_LIMITS, type ClientLimits } from "./grpc/limits.js";
import { readOpening } from "./grpc/opening.js";
import { GrpcServer } from "./grpc/server.js";

/** What any socket counts for in the bound on memory, from when it is accepted. */
const CONNECTION_BYTES = 16 * 1024;
/** How many connections past the limit may be open, to be told so. Still more are closed at once. */
const SURPLUS_MAX = 256;

export interface ClientListenerOptions extends ClientAcceptorOptions {
  readonly host: string;
  readonly port: number;
  readonly service: Service;
  /** Answers HTTP/1.1. */
  readonly http: (request: IncomingMessage, response: ServerResponse) => void;
  readonly hosts?: KnownHosts;
  readonly limits?: Partial<ClientLimits>;
}

export interface ClientListener {
  readonly port: number;
  /** Stops accepting, ends streams, gives other calls a bounded time to finish, and closes every socket. */
  close(): Promise<void>;
}

/** Serves gRPC and HTTP/1.1 on one port. A failure to listen rejects with the system's error. */
export async function listenForClients(options: ClientListenerOptions): Promise<ClientListener> {
  const { host, port, logger, hosts = { names: [], always: false } } = options;
  const limits = { ...CLIENT_LIMITS, ...options.limits };
  const server = createServer({ noDelay: true });
  // Idle connections may take half of the memory, and no more.
  const connectionsMax = Math.min(
    limits.connectionsMax,
    Math.floor(limits.heldMaxBytes / 2 / CONNECTION_BYTES),
  );
  const full = `this member has its limit of ${connectionsMax} connections; close some, or use another member`;
  server.maxConnections = connectionsMax + SURPLUS_MAX;
  await once(server.listen({ host, port }), "listening");
  server.on("error", (error) => logger.warn({ error: messageOf(error) }, "could not accept a client"));

  const grpc = new GrpcServer(options.service, limits, logger);
  const clients = new WeakMap<Socket, RemoteClient>();
  const http = createHttpServer(
    {
      requestTimeout: limits.arrivalMaxMs,
      connectionsCheckingInterval: limits.arrivalMaxMs,
      keepAliveTimeout: limits.idleMaxMs,
    },
    (request, response) => {
      const client = clients.get(request.socket);
      if (!client?.isAllowed()) return void request.socket.destroy();
      Object.assign(request.headers, client.metadata);
      if (!refuseForeignPage(request, response, hosts)) options.http(request, response);
    },
  );
  // It never listens itself, and only this event makes it enforce its time limits.
  http.emit("listening");

  const sockets = new Set<Socket>();
  const opening = new Set<Socket>();
  let served = 0;
  const noteSurplus = (from: string | undefined): void => {
    countRefusal("connections");
    acceptor.log.warn(full, { from });
  };
  const acceptor: ClientAcceptor = new ClientAcceptor(options, (socket, client) => {
    if (!server.listening) return void socket.destroy();
    if (served >= connectionsMax) {
      noteSurplus(socket.remoteAddress);
      return refuseSurplus(socket, full);
    }
    served++;
    opening.add(socket);
    socket.once("close", () => {
      served--;
      opening.delete(socket);
    });
    readOpening(socket, limits.arrivalMaxMs, (protocol) => {
      opening.delete(socket);
      if (protocol === "http2") return grpc.accept(socket, client);
      // The HTTP server's complaint is what tells such a client that there is no TLS here.
      if (protocol === "tls") acceptor.log.warn(TLS_ON_PLAIN_PORT, { from: socket.remoteAddress });
      clients.set(socket, client);
      http.emit("connection", socket);
    });
  });
  server.on("drop", (dropped) => noteSurplus(dropped?.remoteAddress));
  server.on("connection", (socket) => {
    sockets.add(socket);
    // The surplus does not count, or it could have a served connection cut.
    if (sockets.size <= connectionsMax) grpc.hold(CONNECTION_BYTES);
    socket.on("error", () => socket.destroy());
    socket.on("close", () => {
      if (sockets.size <= connectionsMax) grpc.hold(-CONNECTION_BYTES);
      sockets.delete(socket);
    });
    acceptor.accept(socket);
  });

  const close = async (): Promise<void> => {
    const closed = once(server.close(), "close");
    acceptor.close();
    for (const socket of opening) socket.destroy();
    grpc.stop();
    http.close();
    const deadline = setTimeout(() => {
      for (const socket of sockets) socket.destroy();
    }, limits.closeMaxMs);
    await closed;
    clearTimeout(deadline);
  };
  let closing: Promise<void> | undefined;
  return { port: (server.address() as AddressInfo).port, close: () => (closing ??= close()) };
}
