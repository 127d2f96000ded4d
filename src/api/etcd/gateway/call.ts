import type { DescMethod } from "@bufbuild/protobuf";
import { GrpcError, Status } from "../../../net/grpc.js";
import type { Pacer } from "../../pacer.js";
import type { Caller, LongReply, Metadata, Service, StreamHandler } from "../../service.js";
import { toGrpcError } from "../errors.js";
import { pathOf } from "../method.js";
import { errorText, httpStatusOf, responseInSteps, responseText, streamErrorText } from "./responses.js";

/** An HTTP response. It never calls back from within one of these methods. */
export interface ResponseWriter {
  /** Sends a line of a stream. After `false`, hold back more until the call's `drained`. */
  write(line: string): boolean;
  /** The status counts only if nothing was written before. */
  end(status: number, text: string | Uint8Array): void;
}

/** One HTTP request, carried out as a gRPC call. */
export class GatewayCall implements Caller {
  #handler: StreamHandler | undefined;
  /** Those that the handler has not taken yet, the next one last. Undefined once it has heard their end. */
  #requests: Uint8Array[] | undefined;
  #over = false;

  constructor(
    private readonly rpc: DescMethod,
    private readonly writer: ResponseWriter,
    private readonly pacer: Pacer,
  ) {}

  /** Whether it lasts for as long as the client likes. */
  get lasting(): boolean {
    return this.#handler !== undefined;
  }

  start(service: Service, read: () => Uint8Array[], metadata: Metadata): void {
    let requests: Uint8Array[];
    try {
      requests = read();
    } catch (error) {
      this.refuse(toGrpcError(error));
      return;
    }
    this.#guarded(() => {
      const method = service.get(pathOf(this.rpc));
      if (!method) throw new GrpcError(Status.UNIMPLEMENTED, `unknown method ${this.rpc.name}`);
      if (method.kind === "stream") {
        this.#requests = requests.reverse();
        this.#handler = method.open(this, metadata);
        this.#deliver();
        return;
      }
      void method.call(requests[0] ?? new Uint8Array(), metadata).then(
        (reply) => this.pacer.run(() => this.#guarded(() => this.#answer(reply()))),
        (error) => this.end(toGrpcError(error)),
      );
    });
  }

  send(response: Uint8Array): boolean {
    let room = false;
    this.#guarded(() => {
      const text = responseText(this.rpc, response);
      if (this.rpc.methodKind === "unary") this.#finish(200, text);
      else room = this.writer.write(`{"result":${text}}\n`);
    });
    return room;
  }

  resume(): void {
    queueMicrotask(() => this.#guarded(() => this.#deliver()));
  }

  end(error?: GrpcError): void {
    if (!error) this.#finish(200, "");
    else if (this.rpc.methodKind === "unary") this.refuse(error);
    else this.#finish(httpStatusOf(error), streamErrorText(error));
  }

  /** Answers with an error in the form of a unary call's, as for any body that cannot be read. */
  refuse(error: GrpcError): void {
    this.#finish(httpStatusOf(error), errorText(error));
  }

  drained(): void {
    if (!this.#over) this.#handler?.resume();
  }

  /** The client has gone, or has its answer. */
  close(): void {
    if (this.#over) return;
    this.#over = true;
    queueMicrotask(() => this.#handler?.close());
  }

  #answer(response: Uint8Array | LongReply): void {
    if (typeof response !== "function") this.send(response);
    else {
      response(
        () => !this.#over,
        (bytes) => responseInSteps(this.rpc, bytes),
      ).then(
        (json) => this.#finish(200, json),
        (error) => this.end(toGrpcError(error)),
      );
    }
  }

  #deliver(): void {
    while (!this.#over && this.#requests) {
      const request = this.#requests.pop();
      if (request) {
        if (!this.#handler?.receive(request)) return;
      } else {
        this.#requests = undefined;
        this.#handler?.requestsEnded();
      }
    }
  }

  #finish(status: number, text: string | Uint8Array): void {
    if (this.#over) return;
    this.close();
    this.writer.end(status, text);
  }

  #guarded(step: () => void): void {
    try {
      if (!this.#over) step();
    } catch (error) {
      this.end(toGrpcError(error));
    }
  }
}
