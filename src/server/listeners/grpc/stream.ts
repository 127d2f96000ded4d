import type { Caller, Metadata, StreamHandler, StreamMethod } from "../../../api/service.js";
import { mark } from "../../../base/coverage.js";
import type { GrpcError } from "../../../net/grpc.js";
import type { Stream } from "../../../net/http2/stream.js";
import { etcdError } from "../../../protocol/etcd-errors.js";
import { Call } from "./call.js";
import type { Connection, OpenCall } from "./connection.js";

/** With this much waiting to be sent, the handler is asked to hold back. */
const UNSENT_BYTES = 16 * 1024;

/** Requests and responses in any number, each direction held back by HTTP/2's flow control. */
export class StreamCall extends Call implements Caller {
  #handler: StreamHandler | undefined;
  #toldOfEnd = false;

  constructor(
    stream: Stream<OpenCall>,
    connection: Connection,
    ownBytes: number,
    method: StreamMethod,
    metadata: Metadata,
  ) {
    super(stream, connection, ownBytes);
    try {
      this.#handler = method.open(this, metadata);
      if (!this.gone) this.sendHeaders();
    } catch (error) {
      this.fail(error);
    }
    this.count();
  }

  send(response: Uint8Array): boolean {
    return !this.gone && (this.sendResponse(response) || this.unsentBytes < UNSENT_BYTES);
  }

  resume(): void {
    queueMicrotask(() => {
      if (this.gone || !this.stream.paused) return;
      this.stream.paused = false;
      this.proceed();
      this.connection.session.replenishWindow(this.stream);
    });
  }

  override end(error?: GrpcError): void {
    super.end(error);
    // A client that does not read keeps the stream open, but need not keep the handler.
    this.#closeHandler();
  }

  stop(): void {
    this.end(etcdError("stopped"));
  }

  drained(): void {
    const heldBack = this.unsentBytes >= UNSENT_BYTES;
    this.unsentBytes = 0;
    this.count();
    if (!heldBack) return;
    // In another turn, so that a handler with much to send lets the event loop go on.
    setImmediate(() => {
      if (!this.gone && this.unsentBytes < UNSENT_BYTES) this.#handler?.resume();
    });
  }

  closed(): void {
    this.count();
    this.#closeHandler();
  }

  protected advance(): void {
    while (!this.gone && !this.stream.paused) {
      const request = this.takeRequest();
      if (!request) {
        this.#awaitRequest();
        return;
      }
      // This also covers a pause: a client that the server holds back is not late.
      this.owedSweeps = undefined;
      if (this.#handler?.receive(request)) continue;
      mark("grpc: a stream's requests were held back");
      this.stream.paused = true;
    }
  }

  #awaitRequest(): void {
    if (this.inbox.length > 0) this.owedSweeps ??= 0;
    if (!this.stream.requestEnded || this.#toldOfEnd) return;
    this.#toldOfEnd = true;
    this.#handler?.requestsEnded();
  }

  /** Later, because the handler may be the one that is calling. */
  #closeHandler(): void {
    queueMicrotask(() => {
      const handler = this.#handler;
      this.#handler = undefined;
      handler?.close();
    });
  }
}
