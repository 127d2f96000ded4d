// All that the etcd engine needs of a network. `http2.ts` is the real one; a simulator brings its own.

/** Starts connecting, and returns at once. If that fails, so do the calls made on the connection. */
export type Dial = (origin: string, options?: { readonly address?: string | undefined }) => Connection;

/**
 * gRPC to one endpoint, as message bytes by method path, such as `/etcdserverpb.KV/Range`. Every call
 * asks to fail if the member has no leader. There is no ping: a member without a quorum answers one,
 * and etcd hangs up on a client that sends two within five seconds.
 */
export interface Connection {
  /** Sends one message and half-closes. */
  call(path: string, request: Uint8Array, listener: Listener, metadata?: Metadata): Call;
  stream(path: string, listener: Listener, metadata?: Metadata): Stream;
  /** Drops the connection at once. Whatever is open ends with a `ConnectionError`. */
  close(): void;
}

/** Headers for one call, such as a token. */
export type Metadata = Readonly<Record<string, string>>;

/** Never called from inside a method of `Connection`, nor after `end` or `cancel`. */
export interface Listener {
  message(bytes: Uint8Array): void;
  /** With a `GrpcError` for the server's verdict, a `ConnectionError` for none, and nothing for OK. */
  end(error?: Error): void;
}

export interface Call {
  cancel(): void;
}

export interface Stream extends Call {
  send(message: Uint8Array): void;
}

export class ConnectionError extends Error {
  override readonly name = "ConnectionError";

  constructor(
    message: string,
    /** True only if it is certain that the server has not acted on the call, and never will. */
    readonly unsent: boolean,
  ) {
    super(message);
  }
}

/** A web server answered, or a proxy in its own name. */
export class NotGrpcError extends ConnectionError {}

/** A request that gets one answer. */
export interface UnaryCall {
  readonly path: string;
  readonly request: Uint8Array;
  readonly metadata?: Metadata | undefined;
  resolve(response: Uint8Array): void;
  reject(error: unknown): void;
}

export function callOnce(connection: Connection, unary: UnaryCall): Call {
  let answer: Uint8Array | undefined;
  const listener: Listener = {
    message: (message) => {
      answer = message;
    },
    end: (error) =>
      answer && !error
        ? unary.resolve(answer)
        : unary.reject(error ?? new ConnectionError("its answer was empty", false)),
  };
  return connection.call(unary.path, unary.request, listener, unary.metadata);
}
