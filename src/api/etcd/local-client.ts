// Election and Lock are clients of KV, Lease and Watch that run inside the member. They call those with
// their caller's metadata, so they can do nothing that the caller could not.
import type { DescMessage, MessageInitShape, MessageShape } from "@bufbuild/protobuf";
import { assert } from "../../base/assert.js";
import { deferred } from "../../base/deferred.js";
import { GrpcError, Status } from "../../net/grpc.js";
import { errorOfCancelReason } from "../../protocol/etcd-errors.js";
import { WatchRequestCodec, WatchResponseCodec } from "../../protocol/generated/etcd_codec.js";
import {
  Watch,
  type WatchCreateRequestSchema,
  type WatchResponse,
} from "../../protocol/generated/etcd_pb.js";
import { codecOf } from "../../protocol/protobuf/codec-of.js";
import type { Metadata, Service } from "../service.js";
import { type LongCall, longCall } from "./long-call.js";
import type { Route, Rpc } from "./method.js";
import { pathOf } from "./method.js";

export class LocalClient {
  constructor(
    private readonly service: Service,
    private readonly metadata: Metadata,
  ) {}

  /** The same, with calls that wait for a leader even if the caller's do not. */
  get patient(): LocalClient {
    return new LocalClient(this.service, { ...this.metadata, hasleader: undefined });
  }

  async call<I extends DescMessage, O extends DescMessage>(
    rpc: Rpc<I, O>,
    request: MessageInitShape<I>,
  ): Promise<MessageShape<O>> {
    const method = this.service.get(pathOf(rpc));
    assert(method?.kind === "unary", "the service has the methods that locks are built on");
    const reply = await method.call(codecOf(rpc.input).encode(request), this.metadata);
    const response = reply();
    return codecOf(rpc.output).decode(typeof response === "function" ? await response(() => true) : response);
  }

  /** The first response with events for any of these watches. It has none if they were compacted away. */
  async nextChange(
    watches: readonly MessageInitShape<typeof WatchCreateRequestSchema>[],
    signal: AbortSignal,
  ): Promise<WatchResponse> {
    signal.throwIfAborted();
    const method = this.service.get(pathOf(Watch.method.watch));
    assert(method?.kind === "stream", "the service has Watch");
    const change = deferred<WatchResponse>();
    const send = (bytes: Uint8Array): boolean => {
      const response = WatchResponseCodec.decode(bytes);
      if (response.events.length > 0 || response.compactRevision > 0n) change.resolve(response);
      else if (response.canceled) change.reject(errorOfCancelReason(response.cancelReason));
      return true;
    };
    const end = (error = new GrpcError(Status.UNAVAILABLE, "tenure: a watch ended")): void =>
      change.reject(error);
    const abort = (): void => change.reject(signal.reason);
    const handler = method.open({ send, end, resume() {} }, this.metadata);
    signal.addEventListener("abort", abort);
    try {
      for (const value of watches)
        handler.receive(WatchRequestCodec.encode({ requestUnion: { case: "createRequest", value } }));
      return await change.promise;
    } finally {
      signal.removeEventListener("abort", abort);
      handler.close();
    }
  }
}

/** A method built on the store. */
export function compositeRoute<I extends DescMessage, O extends DescMessage>(
  service: Service,
  rpc: Rpc<I, O>,
  run: (request: MessageShape<I>, store: LocalClient, call: LongCall<O>) => Promise<void>,
): Route {
  return longCall(rpc, (request, call) =>
    run(request, new LocalClient(service, call.metadata), call).catch((error) => {
      // etcd keeps the text and loses the status. The one that says "try another member" is worth keeping.
      const loses = error instanceof GrpcError && error.status !== Status.UNAVAILABLE;
      throw loses ? new GrpcError(Status.UNKNOWN, error.message) : error;
    }),
  );
}
