import { once } from "node:events";
import { createServer as createHttpServer, type IncomingMessage, type ServerResponse } from "node:http";
import { type AddressInfo, createServer, type Socket } from "node:net";
import type { Service } from "../api/service.js";
import { messageOf } from "../base/errors.js";
import type { Logger } from "../base/logger.js";
import { CLIENT_LIMITS, type ClientLimits } from "./grpc-limits.js";
import { readOpening } from "./grpc-opening.js";
import { GrpcServer } from "./grpc-server.js";

export interface ClientListenerOptions {
  readonly host: string;
  readonly port: number;
  readonly service: Service;
  /** Answers HTTP/1.1. */
  readonly http: (request: IncomingMessage, response: ServerResponse) => void;
  readonly logger: Logger;
  readonly limits?: Partial<ClientLimits>;
}

export interface ClientListener {
  readonly port: number;
  /** Stops accepting, ends streams, gives other calls a bounded time to finish, and closes every socket. */
  close(): Promise<void>;
}

/** Serves gRPC and HTTP/1.1 on one port. A failure to listen rejects with the system's error. */
export async function listenForClients(options: ClientListenerOptions): Promise<ClientListener> {
  const { host, port, logger } = options;
  const limits = { ...CLIENT_LIMITS, ...options.limits };
  const server = createServer({ noDelay: true });
  server.maxConnections = limits.connectionsMax;
  await once(server.listen({ host, port }), "listening");
  server.on("error", (error) => logger.warn({ error: messageOf(error) }, "could not accept a client"));

  const grpc = new GrpcServer(options.service, limits, logger);
  const http = createHttpServer(
    { requestTimeout: limits.arrivalMaxMs, connectionsCheckingInterval: limits.arrivalMaxMs },
    options.http,
  );
  // It never listens itself, and only this event makes it enforce its time limits.
  http.emit("listening");

  const sockets = new Set<Socket>();
  const opening = new Set<Socket>();
  server.on("connection", (socket) => {
    sockets.add(socket);
    opening.add(socket);
    socket.on("error", () => socket.destroy());
    socket.on("close", () => {
      sockets.delete(socket);
      opening.delete(socket);
    });
    readOpening(socket, limits, (isHttp2) => {
      opening.delete(socket);
      if (isHttp2) grpc.accept(socket);
      else http.emit("connection", socket);
    });
  });

  const close = async (): Promise<void> => {
    const closed = once(server.close(), "close");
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
