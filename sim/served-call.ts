import type { Caller, Metadata, Method, Reply, StreamHandler } from "../src/api/service.js";
import { GrpcError } from "../src/net/grpc.js";
import type { SimulatedClock } from "./time.js";

interface Transport {
  readonly metadata: Metadata;
  readonly clock: SimulatedClock;
  /** A stream with this many responses on their way has no room. */
  readonly windowMessages: number;
  /** Calls `taken` when the client has read it. */
  respond(bytes: Uint8Array, taken: () => void): void;
  end(error?: GrpcError): void;
  closed(): void;
}

/** The server's end of one call: what the gRPC listener is to a service. */
export class ServedCall implements Caller {
  readonly #requests: Uint8Array[] = [];
  #handler: StreamHandler | undefined;
  #paused = false;
  #over = false;
  #unread = 0;
  #full = false;

  constructor(
    private readonly method: Method,
    private readonly transport: Transport,
  ) {
    if (method.kind !== "stream") return;
    this.#guard(() => {
      this.#handler = method.open(this, transport.metadata);
    });
  }

  request(bytes: Uint8Array): void {
    if (this.method.kind === "stream") {
      this.#requests.push(bytes);
      this.#deliver();
      return;
    }
    const finish = (response: Uint8Array): void => {
      this.send(response);
      this.end();
    };
    const respond = (reply: Reply): void => {
      const response = reply();
      if (typeof response !== "function") finish(response);
      else response(() => !this.#over).then(finish, (error) => this.#fail(error));
    };
    this.method.call(bytes, this.transport.metadata).then(
      (reply) => this.#guard(() => respond(reply)),
      (error) => this.#fail(error),
    );
  }

  send(response: Uint8Array): boolean {
    if (this.#over) return false;
    this.transport.respond(response, () => this.#taken());
    if (++this.#unread >= this.transport.windowMessages) this.#full = true;
    return !this.#full;
  }

  resume(): void {
    this.transport.clock.soon(() => {
      this.#paused = false;
      this.#deliver();
    });
  }

  end(error?: GrpcError): void {
    if (!this.#over) this.transport.end(error);
    this.close();
  }

  close(): void {
    if (this.#over) return;
    this.#over = true;
    queueMicrotask(() => {
      this.transport.closed();
      this.#handler?.close();
    });
  }

  #taken(): void {
    if (--this.#unread > 0 || !this.#full) return;
    this.transport.clock.soon(() => {
      this.#full = false;
      this.#guard(() => this.#handler?.resume());
    });
  }

  #deliver(): void {
    while (!this.#paused && !this.#over) {
      const request = this.#requests.shift();
      if (request === undefined) return;
      this.#guard(() => {
        this.#paused = !this.#handler?.receive(request);
      });
    }
  }

  #guard(step: () => void): void {
    try {
      if (!this.#over) step();
    } catch (error) {
      this.#fail(error);
    }
  }

  /** Anything but a `GrpcError` is a bug, and ends the run. */
  #fail(error: unknown): void {
    if (!(error instanceof GrpcError)) throw error;
    this.end(error);
  }
}
