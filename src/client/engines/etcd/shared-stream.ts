import { Backoff } from "../../../base/backoff.js";
import { messageOf } from "../../../base/errors.js";
import { AuthError } from "../../errors.js";
import { pause, type Runtime } from "../../runtime.js";
import { abortable, type Scope, type Signal, scoped } from "../../signals.js";
import type { Metadata, Stream } from "./connection.js";
import { isDenied } from "./denials.js";
import { type Failover, RETRY_PAUSE } from "./failover.js";
import type { Link } from "./link.js";
import type { Login } from "./login.js";
import type { Method } from "./methods.js";

/** Ends a stream whose link has just proved itself, and so need not again. */
const SILENT = new Error("no answer");

export interface StreamUser<Response> {
  /** A new stream is open until the signal aborts. It knows nothing of what was sent on earlier ones. */
  opened(link: Link, open: Signal): void;
  received(response: Response): void;
  /** The client cannot log in, so nothing that waits will be served. */
  lockedOut(error: AuthError): void;
  /** The server has ended the stream at the first request that it has not answered, for want of permission. */
  denied?(error: unknown): void;
}

/**
 * Keeps one two-way stream open on the current link, from its first use until the client closes. It is
 * kept while idle too, because servers take a quick succession of reset streams for an attack.
 */
export class SharedStream<Request, Response> {
  /** Why the last stream ended, until a later one is answered. */
  problem: string | undefined;
  #started = false;
  #open:
    | { readonly link: Link; readonly stream: Stream; readonly scope: Scope; readonly pass: Metadata }
    | undefined;
  #received = 0;

  constructor(
    private readonly runtime: Runtime,
    private readonly failover: Failover,
    private readonly login: Login,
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

  /** If a new token may fix this refusal, starts on a new stream that has one, and returns true. */
  retryWithNewToken(refusal: Error): boolean {
    if (!this.#open || !this.login.needsRenewal(refusal, this.#open.pass)) return false;
    this.#open.scope.abort(refusal);
    return true;
  }

  /** Tests the link. If that is sound and the stream still says nothing, opens a new one, unless told to keep it. */
  async stalled(keep = false): Promise<void> {
    const open = this.#open;
    if (!open) return;
    const received = this.#received;
    this.failover.suspect(open.link);
    await this.failover.link(open.scope).catch(() => {});
    if (!keep && received === this.#received) open.scope.abort(SILENT);
  }

  async #keepOpen(signal: Signal): Promise<void> {
    const backoff = new Backoff(RETRY_PAUSE);
    for (;;) {
      const link = await this.failover.link(signal).catch(() => {});
      if (!link || signal.aborted) return;
      const received = this.#received;
      const { pass } = this.login;
      await scoped([signal, link.retired], (scope) => this.#serve(link, pass, scope)).catch(async (error) => {
        if (signal.aborted) return;
        this.problem = `${link.endpoint}: ${messageOf(error)}`;
        if (this.login.needsRenewal(error, pass)) await this.#logIn(pass, signal);
        else if (isDenied(error)) this.user.denied?.(error);
        else if (error !== SILENT) this.failover.suspect(link);
      });
      if (received !== this.#received) backoff.reset();
      await pause(this.runtime, backoff.next(), signal);
    }
  }

  /** After any other failure, the next stream is refused too, and so it is tried again. */
  async #logIn(refused: Metadata, signal: Signal): Promise<void> {
    await this.login.renew(refused, signal).catch((error) => {
      if (error instanceof AuthError) this.user.lockedOut(error);
    });
  }

  #serve(link: Link, pass: Metadata, scope: Scope): Promise<never> {
    return abortable<never>(scope, () => {
      const stream = link.connection.stream(
        this.method.path,
        {
          message: (bytes) => this.#receive(bytes, link, scope),
          end: (error) => scope.abort(error ?? new Error("the server ended the stream")),
        },
        pass,
      );
      this.#open = { link, stream, scope, pass };
      this.user.opened(link, scope);
      return () => {
        this.#open = undefined;
        stream.cancel();
      };
    });
  }

  #receive(bytes: Uint8Array, link: Link, scope: Scope): void {
    let response: Response;
    try {
      response = this.method.decode(bytes);
      link.checkHeader(response);
    } catch (error) {
      scope.abort(error);
      return;
    }
    this.#received++;
    this.problem = undefined;
    this.user.received(response);
  }
}
