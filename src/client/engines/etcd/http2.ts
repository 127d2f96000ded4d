import {
  type ClientHttp2Session,
  type ClientHttp2Stream,
  connect,
  constants,
  type IncomingHttpHeaders,
} from "node:http2";
import { codeOf, messageOf } from "../../../base/errors.js";
import { isSecure } from "../../../base/urls.js";
import { decodeStatusText, FrameReader, frame, GrpcError, Status } from "../../../net/grpc.js";
import type { Certificates } from "../../../net/tls/certificates.js";
import { handshakeCut, isHangUp, openSocket } from "../../../net/tls/dial.js";
import { dialFault } from "../../../net/tls/faults.js";
import { REFUSED_HEADER } from "../../../protocol/access.js";
import { errorOfCancelReason } from "../../../protocol/etcd-errors.js";
import {
  type Connection,
  ConnectionError,
  type Dial,
  type Listener,
  NotGrpcError,
  type Stream,
} from "./connection.js";

/** Room for a full page of the largest values. */
const MESSAGE_MAX_BYTES = 512 * 2 ** 20;
const WINDOW_BYTES = 4 * 2 ** 20;
/** Node resets streams above this, and its default of 10 is only a few large writes. */
const SESSION_MAX_MEGABYTES = 1024;

const HEADERS = { ":method": "POST", "content-type": "application/grpc", te: "trailers" };

export interface DialOptions {
  /** Whether calls ask to fail on a member that has no leader. Default: true. */
  readonly requireLeader?: boolean;
  readonly messageMaxBytes?: number;
  /** One of the addresses of the endpoint's host. */
  readonly address?: string | undefined;
}

/** What the calls on one connection share. */
interface CallContext {
  readonly session: ClientHttp2Session;
  readonly headers: Readonly<Record<string, string>>;
  readonly messageMaxBytes: number;
  explain(error: unknown): string;
}

/** Dials in the clear, or with the authorities that Node trusts. */
export const dial: Dial = dialWith(undefined);

export function dialWith(certificates: Certificates | undefined, options: DialOptions = {}): Dial {
  return (endpoint, where) => connectTo(endpoint, certificates, { ...options, ...where });
}

function connectTo(
  endpoint: string,
  certificates: Certificates | undefined,
  { requireLeader = true, messageMaxBytes = MESSAGE_MAX_BYTES, address }: DialOptions,
): Connection {
  // The socket is ours to destroy: a session would wait for a silent peer to take what it has queued.
  const socket = openSocket(endpoint, certificates, { protocol: "h2", address });
  let tlsFault: string | undefined;
  let spoke = false;
  socket.on("error", (error) => {
    tlsFault ??= dialFault(error, certificates?.current.own) ?? handshakeCut(socket, error);
  });
  const session = connect(endpoint, {
    createConnection: () => socket,
    maxSessionMemory: SESSION_MAX_MEGABYTES,
    settings: { enablePush: false, initialWindowSize: WINDOW_BYTES },
  });
  session.once("connect", () => session.destroyed || session.setLocalWindowSize(WINDOW_BYTES));
  // Each open stream is told as well, and later ones fail to open.
  session.on("error", () => {});
  session.once("remoteSettings", () => {
    spoke = true;
  });
  const context: CallContext = {
    session,
    headers: { ...HEADERS, ...(requireLeader && { hasleader: "true" }) },
    messageMaxBytes,
    explain: (error) => tlsFault ?? describe(error, !spoke && endpoint),
  };
  const contextWith = (metadata?: CallContext["headers"]): CallContext =>
    metadata ? { ...context, headers: { ...context.headers, ...metadata } } : context;
  return {
    call: (path, request, listener, metadata) => open(contextWith(metadata), path, listener, request),
    stream: (path, listener, metadata) => open(contextWith(metadata), path, listener),
    close() {
      session.destroy();
      socket.destroy();
    },
  };
}

function open(context: CallContext, path: string, listener: Listener, only?: Uint8Array): Stream {
  const { session } = context;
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
    stream = session.request({ ...context.headers, ":path": path });
    receive(stream, context, { message: (bytes) => over || listener.message(bytes), end });
    if (only) stream.end(frame(only));
  }
  return { cancel, send: (message) => void (stream?.writable && stream.write(frame(message))) };
}

function receive(
  stream: ClientHttp2Stream,
  { explain, messageMaxBytes }: CallContext,
  { message, end }: Listener,
): void {
  const reader = new FrameReader(messageMaxBytes);
  let verdict: IncomingHttpHeaders | undefined;
  let failure: unknown;
  const finish = (): void => {
    if (verdict?.["grpc-status"] === undefined) {
      end(
        new ConnectionError(
          explain(failure),
          stream.pending || stream.rstCode === constants.NGHTTP2_REFUSED_STREAM,
        ),
      );
      return;
    }
    const status = Number(verdict["grpc-status"]);
    const text = decodeStatusText(String(verdict["grpc-message"] ?? `gRPC status ${status}`));
    if (verdict[REFUSED_HEADER]) end(new ConnectionError(text, true));
    // etcd's gRPC proxy passes on the words of an error, and loses its status.
    else if (status === Status.UNKNOWN) end(new GrpcError(errorOfCancelReason(text).status, text));
    else end(status === Status.OK ? undefined : new GrpcError(status, text));
  };
  stream.on("response", (headers) => {
    verdict = headers;
    if (headers["content-type"]?.startsWith("application/grpc")) return;
    end(new NotGrpcError(`it answered HTTP ${headers[":status"]} instead of gRPC`, false));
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
    failure = error.cause ?? error;
  });
  // Without a status, the reason is known only at "close".
  stream.on("end", () => verdict?.["grpc-status"] !== undefined && finish());
  stream.on("close", finish);
}

/** `mute` is the endpoint, if it has not said a word of HTTP/2. */
function describe(error: unknown, mute: string | false): string {
  const code = codeOf(error);
  if (code === "ECONNREFUSED") return "connection refused";
  if (code === "ERR_HTTP2_ERROR") return "it does not speak gRPC over HTTP/2";
  if (mute && (error === undefined || isHangUp(error))) {
    const advice = isSecure(mute)
      ? "it may want TLS with a client certificate"
      : "if it speaks TLS, use https://";
    return `it hung up without a word; ${advice}`;
  }
  return error === undefined
    ? "the connection was lost"
    : messageOf(error) || (code ?? "the connection failed");
}
