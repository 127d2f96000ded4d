// Methods that take one request and may then wait for as long as their client does.
import type { DescMessage, MessageInitShape, MessageShape } from "@bufbuild/protobuf";
import { deferred } from "../../base/deferred.js";
import { GrpcError, Status } from "../../net/grpc.js";
import { codecOf } from "../../protocol/protobuf/codec-of.js";
import type { Caller, Metadata, StreamHandler } from "../service.js";
import { decode, pathOf, type Route, type Rpc } from "./method.js";

export interface LongCall<O extends DescMessage> {
  readonly metadata: Metadata;
  /** Aborts, with a `GrpcError`, when the call is over. */
  readonly signal: AbortSignal;
  /** Resolves once there is room for another response, and rejects if the call is over first. */
  send(response: MessageInitShape<O>): Promise<void>;
}

const CANCELLED = new GrpcError(Status.CANCELLED, "context canceled");

/**
 * It is served as a stream, because only a stream learns that its client has left. On the wire a unary
 * call is the same thing. The call ends when `run` does.
 */
export function longCall<I extends DescMessage, O extends DescMessage>(
  rpc: Rpc<I, O>,
  run: (request: MessageShape<I>, call: LongCall<O>) => Promise<void>,
): Route {
  const open = (caller: Caller, metadata: Metadata): StreamHandler => {
    const over = new AbortController();
    const { signal } = over;
    let room = deferred();
    let received = false;
    const send = async (response: MessageInitShape<O>): Promise<void> => {
      signal.throwIfAborted();
      room = deferred();
      if (!caller.send(codecOf(rpc.output).encode(response))) await room.promise;
      signal.throwIfAborted();
    };
    const end = (error?: unknown): void => {
      if (error !== undefined && !(error instanceof GrpcError)) throw error;
      if (!signal.aborted) caller.end(error);
    };
    return {
      receive(bytes) {
        if (received) throw new GrpcError(Status.INTERNAL, "grpc: this method takes one request");
        received = true;
        void run(decode(rpc.input, bytes), { metadata, signal, send }).then(() => end(), end);
        return true;
      },
      requestsEnded() {
        if (!received) throw new GrpcError(Status.INTERNAL, "grpc: the call ended with no request");
      },
      resume: () => room.resolve(),
      close() {
        over.abort(CANCELLED);
        room.resolve();
      },
    };
  };
  return [pathOf(rpc), { kind: "stream", open }];
}
