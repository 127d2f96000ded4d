import type { ServerHttp2Stream } from "node:http2";
import type { Caller, Metadata, StreamHandler, StreamMethod } from "../api/service.js";
import { mark } from "../base/coverage.js";
import { etcdError } from "../wire/etcd-errors.js";
import { frame, type GrpcError } from "../wire/grpc.js";
import { Call } from "./grpc-call.js";
import type { Connection } from "./grpc-connection.js";

/** Requests and responses in any number, each direction held back by HTTP/2's flow control. */
export class StreamCall extends Call implements Caller {
  #handler: StreamHandler | undefined;
  /** Requests that had arrived when the handler asked for a pause, the next one last. */
  #requests: Buffer[] = [];
  #paused = false;
  #lastArrived = false;

  constructor(stream: ServerHttp2Stream, connection: Connection, method: StreamMethod, metadata: Metadata) {
    super(stream, connection, metadata);
    stream.on("drain", () => {
      if (!this.gone) this.#handler?.resume();
    });
    try {
      this.#handler = method.open(this, metadata);
      if (!this.gone && !stream.headersSent) this.sendHeaders();
    } catch (error) {
      this.fail(error);
    }
  }

  send(response: Uint8Array): boolean {
    if (this.gone) return false;
    if (!this.stream.headersSent) this.sendHeaders();
    const framed = frame(response);
    const weight = this.weightOf(framed);
    const room = this.stream.write(framed, () => this.hold(-weight));
    this.hold(weight);
    return room;
  }

  resume(): void {
    queueMicrotask(() => {
      if (this.gone || !this.#paused) return;
      this.#paused = false;
      this.hold(-this.connection.limits.streamWindowBytes);
      // Takes effect in the next tick, unless a waiting request pauses the stream again.
      this.stream.resume();
      try {
        this.#deliver();
      } catch (error) {
        this.fail(error);
      }
    });
  }

  override end(error?: GrpcError): void {
    if (!this.gone && !error && !this.stream.headersSent) this.sendHeaders();
    super.end(error);
    // A client that does not read keeps the stream open, but need not keep the handler.
    queueMicrotask(() => this.closed());
  }

  stop(): void {
    this.end(etcdError("stopped"));
  }

  protected received(messages: Buffer[], partial: boolean): void {
    if (!partial) this.owedSinceMs = undefined;
    else if (messages.length > 0 || this.owedSinceMs === undefined) this.owedSinceMs = performance.now();
    this.#requests = messages.reverse().concat(this.#requests);
    this.#deliver();
  }

  override expire(beforeMs: number): void {
    // A client that we hold back is not late.
    if (!this.#paused) super.expire(beforeMs);
    else if (this.owedSinceMs !== undefined) this.owedSinceMs = performance.now();
  }

  protected requestsEnded(): void {
    this.#lastArrived = true;
    this.#deliver();
  }

  protected closed(): void {
    const handler = this.#handler;
    this.#handler = undefined;
    handler?.close();
  }

  #deliver(): void {
    while (!this.gone && !this.#paused) {
      const request = this.#requests.pop();
      if (!request) {
        if (this.#lastArrived) this.#handler?.requestsEnded();
        return;
      }
      if (!this.#handler?.receive(request)) this.#pause();
    }
  }

  #pause(): void {
    mark("grpc: a stream's requests were held back");
    this.#paused = true;
    this.stream.pause();
    // The client may still fill the window, and Node keeps what arrives.
    this.hold(this.connection.limits.streamWindowBytes);
  }
}
