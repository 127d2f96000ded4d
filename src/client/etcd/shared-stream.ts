import { messageOf } from "../../base/errors.js";
import { Backoff, type Surroundings } from "../backoff.js";
import { abortable, type Scope, type Signal, scoped } from "../signals.js";
import type { Stream } from "./connection.js";
import { type Failover, RETRY_PAUSE } from "./failover.js";
import type { Link } from "./link.js";
import type { Method } from "./methods.js";

export interface StreamUser<Response> {
  /** A new stream is open. It knows nothing of what was sent on earlier ones. */
  opened(link: Link): void;
  received(response: Response): void;
}

/**
 * Keeps one two-way stream open on the current link, from its first use until the client closes. It is
 * kept while idle too, because servers take a quick succession of reset streams for an attack.
 */
export class SharedStream<Request, Response> {
  /** Why the last stream ended, until a later one is answered. */
  problem: string | undefined;
  #started = false;
  #open: { readonly link: Link; readonly stream: Stream; readonly scope: Scope } | undefined;
  #received = 0;

  constructor(
    private readonly surroundings: Surroundings,
    private readonly failover: Failover,
    private readonly method: Method<Request, Response>,
    private readonly user: StreamUser<Response>,
  ) {}

  start(): void {
    if (!this.#started) void this.#keepOpen(this.failover.closed);
    this.#started = true;
  }

  /** Dropped if no stream is open: `opened` is the time to send it again. */
  send(request: Request): void {
    this.#open?.stream.send(this.method.encode(request));
  }

  /** Tests the link. If that is sound and the stream still says nothing, opens a new stream. */
  async stalled(): Promise<void> {
    const open = this.#open;
    if (!open) return;
    const received = this.#received;
    this.failover.doubt(open.link);
    await this.failover.link(open.scope).catch(() => {});
    if (received === this.#received) open.scope.abort(new Error("no answer"));
  }

  async #keepOpen(signal: Signal): Promise<void> {
    const backoff = new Backoff(this.surroundings, RETRY_PAUSE);
    for (;;) {
      const link = await this.failover.link(signal).catch(() => {});
      if (!link || signal.aborted) return;
      const received = this.#received;
      await scoped([signal, link.retired], (scope) => this.#serve(link, scope)).catch((error) => {
        if (signal.aborted) return;
        this.problem = `${link.endpoint}: ${messageOf(error)}`;
        this.failover.doubt(link);
      });
      if (received !== this.#received) backoff.reset();
      await backoff.pause(signal);
    }
  }

  #serve(link: Link, scope: Scope): Promise<never> {
    return abortable<never>(scope, () => {
      const stream = link.connection.stream(this.method.path, {
        message: (bytes) => this.#receive(bytes, scope),
        end: (error) => scope.abort(error ?? new Error("the server ended the stream")),
      });
      this.#open = { link, stream, scope };
      this.user.opened(link);
      return () => {
        this.#open = undefined;
        stream.cancel();
      };
    });
  }

  #receive(bytes: Uint8Array, scope: Scope): void {
    let response: Response;
    try {
      response = this.method.decode(bytes);
    } catch (error) {
      scope.abort(error);
      return;
    }
    this.#received++;
    this.problem = undefined;
    this.user.received(response);
  }
}
