import type { Clock } from "../../base/clock.js";
import { formatDuration } from "../../base/duration.js";
import { abortable, Scope, type Signal, scoped } from "../signals.js";
import { Batcher, type Terms } from "./batcher.js";
import { type Connection, ConnectionError, callOnce, type Metadata } from "./connection.js";
import { isDenied, wantsLogin } from "./denials.js";
import { type Method, RANGE, STATUS } from "./methods.js";
import { Window } from "./window.js";

const PROBE_TIMEOUT_MS = 3000;
/** Further requests wait in the client, so that a burst cannot hold up renewals and probes on the wire. */
export const REQUESTS_IN_FLIGHT_MAX = 256;

export class SilenceError extends Error {}

/** A connection to one endpoint, and what is known of the member behind it. */
export class Link {
  readonly #retirement = new Scope();
  /** Aborts when the client moves on. Reads and streams go with it; a write stays for its answer. */
  readonly retired: Signal = this.#retirement;
  readonly window = new Window(REQUESTS_IN_FLIGHT_MAX);
  /** 0 if the member would not say. */
  clusterId = 0n;
  version = "";
  #calls = 0;
  readonly #batcher: Batcher | undefined;

  constructor(
    readonly endpoint: string,
    readonly connection: Connection,
    private readonly onClose: () => void,
    /** Without one, every request goes alone. */
    clock?: Clock,
  ) {
    this.#batcher = clock && new Batcher(clock, connection, this.retired);
  }

  /** Given its terms, a request may share a message with others. */
  async call<Request, Response>(
    method: Method<Request, Response>,
    request: Uint8Array,
    signal: Signal,
    metadata?: Metadata,
    terms?: Terms,
  ): Promise<Response> {
    this.#calls++;
    try {
      const bytes = await abortable<Uint8Array>(signal, (resolve, reject) => {
        const { path } = method;
        if (terms && this.#batcher)
          return this.#batcher.send({ path, request, metadata, terms, resolve, reject }, this.#calls === 1);
        const call = callOnce(this.connection, { path, request, metadata, resolve, reject });
        return () => call.cancel();
      });
      return method.decode(bytes);
    } finally {
      if (--this.#calls === 0 && this.retired.aborted) this.close();
    }
  }

  /**
   * Resolves if the member can serve. Only a linearizable read shows that it reaches a quorum. It needs no
   * token and no permission, because a server asks the quorum before it refuses one for want of those.
   */
  probe(clock: Clock, parent: Signal): Promise<void> {
    return scoped([parent], async (scope) => {
      scope.after(clock, PROBE_TIMEOUT_MS, () =>
        scope.abort(new SilenceError(`no answer within ${formatDuration(PROBE_TIMEOUT_MS)}`)),
      );
      const askStatus = () => this.call(STATUS, STATUS.encode({}), scope).catch(unlessForbidden);
      const [status, read] = await Promise.all([
        askStatus(),
        this.call(RANGE, RANGE.encode({ key: Uint8Array.of(0), countOnly: true }), scope).catch(
          unlessForbidden,
        ),
      ]);
      // Not from the first status, which a member gives even before its cluster has formed and has an id.
      this.clusterId = (read ?? (await askStatus()))?.header?.clusterId ?? 0n;
      this.version = status?.version ?? "";
    });
  }

  retire(): void {
    this.#retirement.abort(new ConnectionError("the client moved to another connection", false));
    this.window.open();
    if (this.#calls === 0) this.close();
  }

  close(): void {
    this.connection.close();
    this.onClose();
  }
}

function unlessForbidden(error: unknown): undefined {
  if (!wantsLogin(error) && !isDenied(error)) throw error;
}
