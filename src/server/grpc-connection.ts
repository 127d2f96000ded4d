import type { ServerHttp2Session } from "node:http2";
import { mark } from "../base/coverage.js";
import type { ClientLimits } from "./grpc-limits.js";

/** What a connection needs of each call on it. */
export interface OpenCall {
  /** Fails the call if it has waited for the rest of a request since before that moment. */
  expire(beforeMs: number): void;
  /** The server is closing. */
  stop(): void;
}

/** One client's HTTP/2 session: its calls, and the memory that they hold. */
export class Connection {
  readonly calls = new Set<OpenCall>();
  /** Read at once, because a closed session no longer tells. */
  readonly address: string | undefined;
  #heldBytes = 0;
  #unsentBytes = 0;
  #pinged = false;
  readonly #waitingForRoom = new Set<() => void>();

  constructor(
    readonly session: ServerHttp2Session,
    readonly limits: ClientLimits,
    private readonly onHeld: (changeBytes: number) => void,
  ) {
    this.address = session.socket.remoteAddress;
  }

  get heldBytes(): number {
    return this.#heldBytes;
  }

  /**
   * Closes the connection if the last probe is still unanswered. That frees one to a vanished machine,
   * and one that broke HTTP/2's rules, on which Node 20 falls silent but keeps the socket.
   */
  probe(): void {
    if (this.session.destroyed) return;
    if (this.#pinged) {
      mark("grpc: closed a connection that did not answer a ping");
      this.session.destroy();
      return;
    }
    this.#pinged = true;
    this.session.ping(() => {
      this.#pinged = false;
    });
  }

  /** Notes that a call holds more, or less, on this client's behalf. */
  hold(changeBytes: number): void {
    if (changeBytes === 0) return;
    this.#heldBytes += changeBytes;
    this.onHeld(changeBytes);
  }

  /** Calls `respond` as soon as the client has read enough of the unary responses before it. */
  whenRoom(respond: () => void): void {
    if (this.#unsentBytes < this.limits.unsentMaxBytes) {
      respond();
    } else {
      mark("grpc: a response waited for the client to read");
      this.#waitingForRoom.add(respond);
    }
  }

  takeRoom(bytes: number): void {
    this.#unsentBytes += bytes;
  }

  /** Forgets a unary call, whether it was still waiting or had taken room. */
  leaveRoom(respond: () => void, bytes: number): void {
    this.#unsentBytes -= bytes;
    if (this.#waitingForRoom.size === 0) return;
    this.#waitingForRoom.delete(respond);
    for (const next of this.#waitingForRoom) {
      if (this.#unsentBytes >= this.limits.unsentMaxBytes) return;
      this.#waitingForRoom.delete(next);
      next();
    }
  }
}
