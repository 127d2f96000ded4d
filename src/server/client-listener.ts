import { once } from "node:events";
import { createServer as createHttpServer, type IncomingMessage, type ServerResponse } from "node:http";
import { type AddressInfo, createServer, type Socket } from "node:net";
import type { Service } from "../api/service.js";
import { messageOf } from "../base/errors.js";
import { type KnownHosts, turnAwayPage } from "./browser-guard.js";
import { ClientDoor, type DoorOptions, type Visitor } from "./client-door.js";
import { CLIENT_LIMITS, type ClientLimits } from "./grpc-limits.js";
import { readOpening } from "./grpc-opening.js";
import { GrpcServer } from "./grpc-server.js";
import { TLS_ON_PLAIN_PORT } from "./tls/acceptor.js";

export interface ClientListenerOptions extends DoorOptions {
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
  server.maxConnections = limits.connectionsMax;
  await once(server.listen({ host, port }), "listening");
  server.on("error", (error) => logger.warn({ error: messageOf(error) }, "could not accept a client"));

  const grpc = new GrpcServer(options.service, limits, logger);
  const visitors = new WeakMap<Socket, Visitor>();
  const http = createHttpServer(
    {
      requestTimeout: limits.arrivalMaxMs,
      connectionsCheckingInterval: limits.arrivalMaxMs,
      keepAliveTimeout: limits.idleMaxMs,
    },
    (request, response) => {
      const visitor = visitors.get(request.socket);
      if (!visitor?.welcome()) return void request.socket.destroy();
      Object.assign(request.headers, visitor.metadata);
      if (!turnAwayPage(request, response, hosts)) options.http(request, response);
    },
  );
  // It never listens itself, and only this event makes it enforce its time limits.
  http.emit("listening");

  const sockets = new Set<Socket>();
  const opening = new Set<Socket>();
  const door: ClientDoor = new ClientDoor(options, (socket, visitor) => {
    if (!server.listening) return void socket.destroy();
    opening.add(socket);
    socket.once("close", () => opening.delete(socket));
    readOpening(socket, limits, (protocol) => {
      opening.delete(socket);
      if (protocol === "http2") return grpc.accept(socket, visitor);
      // The HTTP server's complaint is what tells such a client that there is no TLS here.
      if (protocol === "tls") door.log.warn(TLS_ON_PLAIN_PORT, { from: socket.remoteAddress });
      visitors.set(socket, visitor);
      http.emit("connection", socket);
    });
  });
  server.on("connection", (socket) => {
    sockets.add(socket);
    socket.on("error", () => socket.destroy());
    socket.on("close", () => sockets.delete(socket));
    door.accept(socket);
  });

  const close = async (): Promise<void> => {
    const closed = once(server.close(), "close");
    door.close();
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
