import { present } from "../src/base/assert.js";
import {
  type Connection,
  ConnectionError,
  type Listener,
  type Metadata,
  type Stream,
} from "../src/client/engines/etcd/connection.js";
import type { Machine, Run } from "./machine.js";
import type { Host } from "./network.js";
import { Pipe } from "./pipe.js";
import { ServedCall } from "./served-call.js";
import type { SimulatedClock } from "./time.js";
import type { World } from "./world.js";

/** A client's gRPC connection to one machine, with both of its ends. */
export class SimulatedConnection implements Connection {
  readonly #world: World;
  readonly #clock: SimulatedClock;
  readonly #up: Pipe;
  readonly #down: Pipe;
  /** The calls that the client still listens to. */
  readonly #listeners = new Set<Listener>();
  readonly #served = new Set<ServedCall>();
  #closed = false;
  /** The process that accepted the connection, until its end is closed. */
  #run: Run | undefined;

  constructor(
    world: World,
    readonly client: Host & { readonly clock: SimulatedClock },
    readonly machine: Machine,
  ) {
    this.#world = world;
    this.#clock = client.clock;
    this.#up = new Pipe(world, client, machine);
    this.#down = new Pipe(world, machine, client);
    world.connections.add(this);
    this.#up.send(() => {
      this.#run = machine.run;
      if (this.#run) this.#run.connections.add(this);
      else this.#toClient(() => this.#fail("connection refused", true));
    });
  }

  call(path: string, request: Uint8Array, listener: Listener, metadata?: Metadata): Stream {
    const stream = this.stream(path, listener, metadata);
    stream.send(request);
    return stream;
  }

  stream(path: string, given: Listener, metadata?: Metadata): Stream {
    const listener = {
      message: (bytes) => given.message(bytes),
      end: (e) => given.end(e),
    } satisfies Listener;
    let served: ServedCall | undefined;
    this.#listeners.add(listener);
    if (this.#closed) {
      this.#clock.soon(() => this.#end(listener, new ConnectionError("the connection was closed", true)));
    }
    this.#toServer((run) => {
      served = this.#serve(run, path, listener, metadata);
    });
    return {
      send: (message) => {
        this.#world.timeline.trace(message);
        if (this.#listeners.has(listener)) this.#toServer(() => served?.request(message));
      },
      cancel: () => {
        if (this.#listeners.delete(listener)) this.#toServer(() => served?.close());
      },
    };
  }

  close(): void {
    this.#toServer(() => this.#closeServerEnd());
    this.#fail("the connection was closed", false);
  }

  /** Breaks the connection. Requests on their way are lost, and the client is told. */
  reset(): void {
    this.#run?.clock.deliver(() => this.#closeServerEnd());
    this.#up.send(() => this.#run?.clock.deliver(() => this.#closeServerEnd()));
    this.#toClient(() => this.#fail("the connection was reset", false));
  }

  stall(direction: "requests" | "responses", durationMs: number): void {
    (direction === "requests" ? this.#up : this.#down).stall(durationMs);
  }

  unstall(): void {
    this.#up.stall(0);
    this.#down.stall(0);
  }

  #serve(run: Run, path: string, listener: Listener, metadata?: Metadata): ServedCall {
    const served: ServedCall = new ServedCall(present(run.service.get(path), `a member serves ${path}`), {
      metadata: { hasleader: "true", ":client-address": this.client.name, ...metadata },
      clock: run.clock,
      windowMessages: this.#world.streamWindowMessages,
      respond: (bytes, taken) => {
        this.#world.timeline.trace(bytes);
        this.#toClient(() => {
          taken();
          if (this.#listeners.has(listener)) listener.message(bytes);
        });
      },
      end: (error) => this.#toClient(() => this.#end(listener, error)),
      closed: () => this.#served.delete(served),
    });
    this.#served.add(served);
    return served;
  }

  #toServer(action: (run: Run) => void): void {
    if (this.#closed) return;
    this.#up.send(() => this.#run?.clock.deliver(() => this.#run && action(this.#run)));
  }

  #toClient(action: () => void): void {
    this.#down.send(() => this.#clock.deliver(action));
  }

  #closeServerEnd(): void {
    this.#run?.connections.delete(this);
    this.#run = undefined;
    for (const served of this.#served) served.close();
  }

  #fail(message: string, unsent: boolean): void {
    this.#closed = true;
    this.#world.connections.delete(this);
    for (const listener of this.#listeners) {
      this.#clock.soon(() => this.#end(listener, new ConnectionError(message, unsent)));
    }
  }

  #end(listener: Listener, error: Error | undefined): void {
    if (this.#listeners.delete(listener)) listener.end(error);
  }
}
