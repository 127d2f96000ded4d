import {
  type ClientHttp2Session,
  type ClientHttp2Stream,
  connect,
  constants,
  type IncomingHttpHeaders,
} from "node:http2";
import { connect as connectSocket } from "node:net";
import { codeOf, messageOf } from "../../base/errors.js";
import { decodeStatusText, FrameReader, frame, GrpcError, Status } from "../../wire/grpc.js";
import { ConnectionError, type Dial, type Listener, type Stream } from "./connection.js";

/** Room for a full page of the largest values. */
const MESSAGE_MAX_BYTES = 512 * 2 ** 20;
const WINDOW_BYTES = 4 * 2 ** 20;
/** Node resets streams above this, and its default of 10 is only a few large writes. */
const SESSION_MAX_MEGABYTES = 1024;

const HEADERS = { ":method": "POST", "content-type": "application/grpc", te: "trailers", hasleader: "true" };

export const dial: Dial = (endpoint) => {
  const { hostname, port } = new URL(endpoint);
  // The socket is ours to destroy: a session would wait for a silent peer to take what it has queued.
  const socket = connectSocket({
    host: hostname.replace(/^\[|\]$/g, ""),
    port: Number(port || 80),
    noDelay: true,
  });
  const session = connect(endpoint, {
    createConnection: () => socket,
    maxSessionMemory: SESSION_MAX_MEGABYTES,
    settings: { enablePush: false, initialWindowSize: WINDOW_BYTES },
  });
  session.once("connect", () => session.destroyed || session.setLocalWindowSize(WINDOW_BYTES));
  // Each open stream is told as well, and later ones fail to open.
  session.on("error", () => {});
  socket.on("error", () => {});
  return {
    call: (path, request, listener) => open(session, path, listener, request),
    stream: (path, listener) => open(session, path, listener),
    close() {
      session.destroy();
      socket.destroy();
    },
  };
};

function open(session: ClientHttp2Session, path: string, listener: Listener, only?: Uint8Array): Stream {
  let stream: ClientHttp2Stream | undefined;
  let over = false;
  const cancel = (): void => {
    over = true;
    if (stream && !stream.closed) stream.close(constants.NGHTTP2_CANCEL);
  };
  const end = (error?: Error): void => {
    if (over) return;
    over = true;
    // A call that the server has answered closes by itself, and servers limit how often a client resets.
    if (!only || error instanceof ConnectionError) cancel();
    listener.end(error);
  };
  if (session.closed || session.destroyed) {
    queueMicrotask(() => end(new ConnectionError("the connection was closed", true)));
  } else {
    stream = session.request({ ...HEADERS, ":path": path });
    receive(stream, { message: (bytes) => over || listener.message(bytes), end });
    if (only) stream.end(frame(only));
  }
  return { cancel, send: (message) => void (stream?.writable && stream.write(frame(message))) };
}

function receive(stream: ClientHttp2Stream, { message, end }: Listener): void {
  const reader = new FrameReader(MESSAGE_MAX_BYTES);
  let verdict: IncomingHttpHeaders | undefined;
  let failure = "the connection was lost";
  const finish = (): void => {
    if (verdict?.["grpc-status"] === undefined) {
      end(
        new ConnectionError(failure, stream.pending || stream.rstCode === constants.NGHTTP2_REFUSED_STREAM),
      );
      return;
    }
    const status = Number(verdict["grpc-status"]);
    const text = decodeStatusText(String(verdict["grpc-message"] ?? `gRPC status ${status}`));
    end(status === Status.OK ? undefined : new GrpcError(status, text));
  };
  stream.on("response", (headers) => {
    verdict = headers;
    if (headers["content-type"]?.startsWith("application/grpc")) return;
    end(new ConnectionError(`it answered HTTP ${headers[":status"]} instead of gRPC`, false));
  });
  stream.on("trailers", (trailers) => {
    verdict = trailers;
  });
  stream.on("data", (chunk: Buffer) => {
    let messages: Buffer[] = [];
    try {
      messages = reader.push(chunk);
    } catch (error) {
      end(new ConnectionError(messageOf(error), false));
    }
    for (const bytes of messages) message(bytes);
  });
  stream.on("error", (error) => {
    failure = explain(error.cause ?? error);
  });
  // Without a status, the reason is known only at "close".
  stream.on("end", () => verdict?.["grpc-status"] !== undefined && finish());
  stream.on("close", finish);
}

function explain(error: unknown): string {
  const code = codeOf(error);
  if (code === "ECONNREFUSED") return "connection refused";
  if (code === "ERR_HTTP2_ERROR") return "it does not speak gRPC over plain HTTP/2";
  return messageOf(error) || (code ?? "the connection failed");
}
