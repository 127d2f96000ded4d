// A connection's first bytes, which tell its protocol.
import type { Socket } from "node:net";
import { PREFACE } from "../../../net/http2/protocol.js";
import { beginsTls } from "../../tls/acceptor.js";

/**
 * Calls back with the socket ready to be read, unless it closes or says too little in time. HTTP/2 is read
 * from after its preface, and anything else from its start.
 */
export function readOpening(
  socket: Socket,
  waitMaxMs: number,
  opened: (protocol: "http2" | "http1" | "tls") => void,
): void {
  let bytes: Buffer = Buffer.alloc(0);
  const deadline = setTimeout(() => socket.destroy(), waitMaxMs);
  const stopWaiting = (): void => clearTimeout(deadline);
  const read = (): void => {
    const chunk: Buffer | null = socket.read();
    if (!chunk) return;
    bytes = Buffer.concat([bytes, chunk]);
    const http2 = bytes.subarray(0, PREFACE.length).equals(PREFACE.subarray(0, bytes.length));
    if (http2 && bytes.length < PREFACE.length) return;
    stopWaiting();
    socket.off("readable", read).off("close", stopWaiting);
    socket.unshift(http2 ? bytes.subarray(PREFACE.length) : bytes);
    if (http2) opened("http2");
    else opened(beginsTls(bytes) ? "tls" : "http1");
  };
  socket.on("close", stopWaiting).on("readable", read);
}
