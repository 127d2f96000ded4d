// A gRPC service with no transport: message bytes in, message bytes out. The client listener serves one
// on sockets, and a simulator can call one directly. Every expected failure is a `GrpcError`; any other
// exception is a bug, which the caller must not swallow.

import type { GrpcError } from "../net/grpc.js";
import type { Steps } from "../state/steps.js";

/** The methods by path, such as `/etcdserverpb.KV/Put`. */
export type Service = ReadonlyMap<string, Method>;

export type Method = UnaryMethod | StreamMethod;

/** A call's metadata, by lower-case name. Calls that sent the same may share one object. */
export type Metadata = Readonly<Record<string, string | string[] | undefined>>;

export interface UnaryMethod {
  readonly kind: "unary";
  call(request: Uint8Array, metadata: Metadata): Promise<Reply>;
}

/**
 * Builds the response, or throws. The transport calls it at most once, when it has room to send, so a
 * client that asks for much and reads nothing does not make the server hold all of it. The bytes of a response,
 * here and in a stream, must not change afterwards.
 */
export type Reply = () => Uint8Array | LongReply;

/**
 * Builds a response that takes many turns of the event loop, or rejects. It holds nothing until it is called, which
 * is at most once, and it gives up once it is not `wanted`. Only a call that changes nothing has one.
 */
export type LongReply = (wanted: () => boolean, recode?: Recode) => Promise<Uint8Array>;

/** Turns a long response into what is sent. The next one is not begun until this is done. */
export type Recode = (response: Uint8Array) => Steps<Uint8Array>;

export interface StreamMethod {
  readonly kind: "stream";
  /** Throws to refuse the call. */
  open(caller: Caller, metadata: Metadata): StreamHandler;
}

/** The transport's end of a stream. It never calls the handler from within one of these methods. */
export interface Caller {
  /** Always takes the response. After `false`, hold back more until the handler's `resume`. */
  send(response: Uint8Array): boolean;
  /** Asks for requests again, after `receive` returned `false`. */
  resume(): void;
  /** Ends the call, with OK unless an error is given. What was sent before is still delivered. */
  end(error?: GrpcError): void;
}

/** The service's end of a stream. */
export interface StreamHandler {
  /** Takes a request, or throws to end the call. After `false`, none follows until the caller's `resume`. */
  receive(request: Uint8Array): boolean;
  /** The client has sent its last request, and still listens. */
  requestsEnded(): void;
  /** There is room to send again. */
  resume(): void;
  /** The call is over, whichever side ended it. Comes exactly once, and last. */
  close(): void;
}
