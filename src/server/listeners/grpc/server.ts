import type { Socket } from "node:net";
import type { Service } from "../../../api/service.js";
import { mark } from "../../../base/coverage.js";
import type { Logger } from "../../../base/logger.js";
import { countRefusal } from "../../../base/refusals.js";
import { FoldedLog } from "../../logging/folded-log.js";
import type { RemoteClient } from "../client-acceptor.js";
import { SWEEPS } from "./call.js";
import { Connection } from "./connection.js";
import type { ClientLimits } from "./limits.js";
import { Router } from "./router.js";

/** From this share of the bound on memory, large requests are refused, so that no connection need be cut for them. */
const CROWDED_SHARE = 0.75;

/** gRPC on HTTP/2 connections that someone else accepts. */
export class GrpcServer {
  /** Each with the function that takes it out of the count. */
  readonly #connections = new Map<Connection, () => void>();
  readonly #faults: FoldedLog;
  readonly #sweeper: NodeJS.Timeout;
  #sweeps = 0;
  #heldBytes = 0;

  constructor(
    private readonly service: Service,
    private readonly limits: ClientLimits,
    private readonly logger: Logger,
  ) {
    this.#faults = new FoldedLog(
      logger,
      "closed a client's connection: it broke a rule or a limit of HTTP/2",
    );
    this.#sweeper = setInterval(() => this.#sweep(), limits.arrivalMaxMs / SWEEPS).unref();
  }

  get heldBytes(): number {
    return this.#heldBytes;
  }

  /** Takes a socket whose preface has been read. */
  accept(socket: Socket, client: RemoteClient): void {
    const router = new Router(this.service, client);
    let counted = true;
    const connection: Connection = new Connection(socket, {
      limits: this.limits,
      route: (stream, head) => router.start(connection, stream, head),
      held: (changeBytes) => counted && this.hold(changeBytes),
      crowded: () => this.#heldBytes > CROWDED_SHARE * this.limits.heldMaxBytes,
      faulted: (why) => this.#faults.warn(why, { from: connection.address }),
    });
    const forget = (): void => {
      if (!counted) return;
      counted = false;
      this.#connections.delete(connection);
      this.#heldBytes -= connection.heldBytes;
    };
    this.#connections.set(connection, forget);
    socket.on("close", forget);
  }

  /** Counts memory that clients hold, and keeps it within the bound. */
  hold(changeBytes: number): void {
    this.#heldBytes += changeBytes;
    if (changeBytes > 0 && this.#heldBytes > this.limits.heldMaxBytes) this.#cutLargest();
  }

  stop(): void {
    clearInterval(this.#sweeper);
    for (const connection of this.#connections.keys()) connection.stop();
  }

  #sweep(): void {
    const probing = ++this.#sweeps % SWEEPS === 0;
    for (const connection of this.#connections.keys()) {
      connection.sweep();
      if (probing) connection.probe();
    }
  }

  /** Refusing whoever asks next would let one client that does not read starve all the others. */
  #cutLargest(): void {
    let largest: Connection | undefined;
    for (const each of this.#connections.keys())
      if (each.heldBytes > (largest?.heldBytes ?? 0)) largest = each;
    if (!largest) return;
    mark("grpc: cut the connection that held the most memory");
    countRefusal("slow_reader");
    this.logger.warn(
      { client: largest.address, heldBytes: largest.heldBytes, limitBytes: this.limits.heldMaxBytes },
      "closed a client's connection: its open calls and unread responses held too much memory",
    );
    this.#connections.get(largest)?.();
    largest.destroy();
  }
}
