import { STATUS_CODES } from "node:http";
import type { Socket } from "node:net";
import { type Answer, failure } from "../../api/admin/route.js";
import { VERSION } from "../../base/version.js";
import { Status } from "../../net/grpc.js";
import { type EncodedField, field } from "../../net/http2/header-encoder.js";
import { REFUSED_HEADER } from "../../protocol/access.js";
import { Connection } from "./grpc/connection.js";
import { CLIENT_LIMITS } from "./grpc/limits.js";
import { readOpening } from "./grpc/opening.js";
import { refusalOf } from "./grpc/status.js";

const LINGER_MS = 2000;
/** For all refused connections together, which are in no other count of memory. */
const HELD_MAX_BYTES = 16 * 1024 * 1024;
let heldBytes = 0;

/** Tells a client why it is not allowed in, and hangs up. Nothing here can reach the service. */
export function refuseClient(socket: Socket, why: string): void {
  // What gRPC makes of a failed handshake, on which its clients try another member.
  const answer = [...refusalOf({ status: Status.UNAVAILABLE, message: why }), field(REFUSED_HEADER, "true")];
  refuse(socket, answer, failure(403, "refused", why));
}

/** The same, for a client that may come back when there is room. */
export function refuseSurplus(socket: Socket, why: string): void {
  const answer = refusalOf({ status: Status.RESOURCE_EXHAUSTED, message: `tenure: ${why}` });
  refuse(socket, answer, failure(503, "unavailable", why));
}

function refuse(socket: Socket, grpc: EncodedField[], http: Answer): void {
  const deadline = setTimeout(() => socket.destroy(), LINGER_MS);
  socket.once("close", () => clearTimeout(deadline));
  readOpening(socket, LINGER_MS, (protocol) => {
    if (protocol === "http2") refuseCalls(socket, grpc);
    else refuseRequest(socket, http);
  });
}

function refuseCalls(socket: Socket, answer: EncodedField[]): void {
  const connection: Connection = new Connection(socket, {
    limits: { ...CLIENT_LIMITS, streamsMax: 16 },
    route: () => answer,
    held(changeBytes) {
      heldBytes += changeBytes;
      if (changeBytes > 0 && heldBytes > HELD_MAX_BYTES) connection.destroy();
    },
    crowded: () => false,
    faulted() {},
  });
}

function refuseRequest(socket: Socket, { status, body, contentType }: Answer): void {
  const head = [
    `HTTP/1.1 ${status} ${STATUS_CODES[status]}`,
    "connection: close",
    `content-type: ${contentType}`,
    `content-length: ${Buffer.byteLength(body)}`,
    "x-content-type-options: nosniff",
    `tenure-version: ${VERSION}`,
  ];
  socket.resume().end(`${head.join("\r\n")}\r\n\r\n${body}`);
}
