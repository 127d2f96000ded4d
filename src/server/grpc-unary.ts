import type { ServerHttp2Stream } from "node:http2";
import type { Metadata, Reply, UnaryMethod } from "../api/service.js";
import { present } from "../base/assert.js";
import { frame, GrpcError, Status } from "../wire/grpc.js";
import { Call } from "./grpc-call.js";
import type { Connection } from "./grpc-connection.js";

/** One request, one response. */
export class UnaryCall extends Call {
  #request: Buffer | undefined;
  #reply: Reply | undefined;
  #responseBytes = 0;

  constructor(
    stream: ServerHttp2Stream,
    connection: Connection,
    private readonly method: UnaryMethod,
    private readonly metadata: Metadata,
  ) {
    super(stream, connection, metadata);
    this.owedSinceMs = performance.now();
  }

  /** It may finish: the listener bounds the wait. */
  stop(): void {}

  protected received(messages: Buffer[], partial: boolean): void {
    if (messages.length + Number(partial) + Number(this.#request !== undefined) > 1) {
      throw new GrpcError(Status.INTERNAL, "grpc: this method takes one request message, and got more");
    }
    if (!messages[0]) return;
    this.#request = messages[0];
    this.hold(this.#request.length);
  }

  protected requestsEnded(): void {
    if (!this.#request) {
      throw new GrpcError(Status.INTERNAL, "grpc: this method takes one request message, and got none");
    }
    this.method.call(this.#request, this.metadata).then(
      (reply) => {
        this.#reply = reply;
        if (!this.gone) this.connection.whenRoom(this.#respond);
      },
      (error) => this.fail(error),
    );
  }

  protected closed(): void {
    this.connection.leaveRoom(this.#respond, this.#responseBytes);
  }

  readonly #respond = (): void => {
    if (this.gone) return;
    try {
      const response = frame(present(this.#reply, "a call responds after its reply is ready")());
      this.#responseBytes = response.length;
      this.connection.takeRoom(response.length);
      this.sendHeaders();
      this.over = true;
      this.stream.end(response);
      this.hold(this.weightOf(response));
    } catch (error) {
      this.fail(error);
    }
  };
}
