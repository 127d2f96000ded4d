import { createServer } from "node:http2";
import type { Socket } from "node:net";
import { failure } from "../api/admin/route.js";
import { VERSION } from "../base/version.js";
import { REFUSED_HEADER } from "../wire/access.js";
import { encodeStatusText, Status } from "../wire/grpc.js";
import { CLIENT_LIMITS } from "./grpc-limits.js";
import { readOpening } from "./grpc-opening.js";

const LINGER_MS = 2000;

/** Tells a client why it is not served, and hangs up. Nothing here can reach the service. */
export function refuseClient(socket: Socket, why: string): void {
  const deadline = setTimeout(() => socket.destroy(), LINGER_MS);
  socket.once("close", () => clearTimeout(deadline));
  readOpening(socket, CLIENT_LIMITS, (protocol) => {
    if (protocol === "http2") refuseCalls(socket, why);
    else refuseRequest(socket, why);
  });
}

function refuseCalls(socket: Socket, why: string): void {
  const answer = {
    "content-type": "application/grpc",
    // What gRPC makes of a failed handshake, on which its clients try another member.
    "grpc-status": String(Status.UNAVAILABLE),
    "grpc-message": encodeStatusText(why),
    [REFUSED_HEADER]: "true",
  };
  createServer({ settings: { maxConcurrentStreams: 16 } })
    .on("stream", (stream) => {
      stream.on("error", () => {}).resume();
      if (!stream.destroyed && !stream.closed) stream.respond(answer, { endStream: true });
    })
    .emit("connection", socket);
}

function refuseRequest(socket: Socket, why: string): void {
  const { body, contentType } = failure(403, "refused", why);
  const head = [
    "HTTP/1.1 403 Forbidden",
    "connection: close",
    `content-type: ${contentType}`,
    `content-length: ${Buffer.byteLength(body)}`,
    "x-content-type-options: nosniff",
    `tenure-version: ${VERSION}`,
  ];
  socket.resume().end(`${head.join("\r\n")}\r\n\r\n${body}`);
}
