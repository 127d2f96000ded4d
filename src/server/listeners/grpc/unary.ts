import type { LongReply, Metadata, Reply, UnaryMethod } from "../../../api/service.js";
import { present } from "../../../base/assert.js";
import { GrpcError, Status } from "../../../net/grpc.js";
import type { Stream } from "../../../net/http2/stream.js";
import { Call } from "./call.js";
import type { Connection, OpenCall } from "./connection.js";
import type { Responder } from "./response-queue.js";

/** One request, one response. */
export class UnaryCall extends Call implements Responder {
  #request: Buffer | undefined;
  #reply: Reply | undefined;
  #queuedBytes = 0;
  /** The service cannot be told to stop, so a cancelled call counts until it has answered. */
  #running = false;

  constructor(
    stream: Stream<OpenCall>,
    connection: Connection,
    ownBytes: number,
    private readonly method: UnaryMethod,
    private readonly metadata: Metadata,
  ) {
    super(stream, connection, ownBytes);
    this.owedSweeps = 0;
    this.count();
  }

  /** It may finish: the listener bounds the wait. */
  stop(): void {}

  drained(): void {}

  closed(): void {
    if (this.#running) this.connection.abandoned++;
    this.connection.responses.leave(this, this.#queuedBytes);
    this.count();
  }

  respond(): void {
    if (this.gone) return;
    try {
      const response = present(this.#reply, "a call responds after its reply is ready")();
      this.#reply = undefined;
      if (typeof response === "function") this.#build(response);
      else this.#send(response);
    } catch (error) {
      this.fail(error);
    }
  }

  protected override get alive(): boolean {
    return this.#running || !this.stream.closed;
  }

  protected advance(): void {
    if (!this.#request) {
      const { heldBytes } = this.inbox;
      this.#request = this.takeRequest();
      if (this.#request) this.ownBytes += heldBytes;
    }
    if (this.#request && this.inbox.length > 0) {
      throw new GrpcError(Status.INTERNAL, "grpc: this method takes one request message, and got more");
    }
    if (!this.stream.requestEnded) return;
    if (!this.#request) {
      throw new GrpcError(Status.INTERNAL, "grpc: this method takes one request message, and got none");
    }
    this.owedSweeps = undefined;
    const answer = this.method.call(this.#request, this.metadata);
    this.#running = true;
    answer.then(
      (reply) => {
        this.#answered();
        this.#reply = reply;
        if (!this.gone) this.connection.responses.enter(this);
      },
      (error) => {
        this.#answered();
        this.fail(error);
      },
    );
  }

  #build(reply: LongReply): void {
    const { responses } = this.connection;
    if (!responses.beginLong(this)) {
      this.#reply = () => reply;
      return;
    }
    this.#running = true;
    reply(() => !this.gone)
      .finally(() => this.#answered())
      .then(
        (response) => this.#send(response),
        (error) => this.fail(error),
      )
      .finally(() => responses.endLong());
  }

  #send(response: Uint8Array): void {
    if (this.gone) return;
    if (!this.sendResponse(response)) {
      this.#queuedBytes = response.length;
      this.connection.responses.take(response.length);
    }
    this.end();
  }

  #answered(): void {
    this.#running = false;
    if (!this.stream.closed) return;
    this.connection.abandoned--;
    this.count();
  }
}
