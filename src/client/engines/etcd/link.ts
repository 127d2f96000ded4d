import type { Clock } from "../../../base/clock.js";
import { mark } from "../../../base/coverage.js";
import type { ResponseHeader } from "../../../protocol/generated/etcd_pb.js";
import { abortable, Scope, type Signal } from "../../signals.js";
import { Batcher, type SendOptions } from "./batcher.js";
import { type Connection, ConnectionError, callOnce, type Metadata } from "./connection.js";
import type { History } from "./history.js";
import type { Identity } from "./identity.js";
import type { Method } from "./methods.js";
import { Window } from "./window.js";

/** The library's calls of this service are linearizable, so their revisions never fall. */
const KV_SERVICE = "/etcdserverpb.KV/";
/** Further requests wait in the client, so that a burst cannot hold up renewals and probes on the wire. */
export const REQUESTS_IN_FLIGHT_MAX = 256;

/** A connection to one endpoint, and what is known of the member behind it. */
export class Link {
  readonly #retirement = new Scope();
  /** Aborts when the client moves on. Reads and streams go with it; a write stays for its answer. */
  readonly retired: Signal = this.#retirement;
  readonly window = new Window(REQUESTS_IN_FLIGHT_MAX);
  /** These two are set when the client chooses the link. */
  identity: Identity | undefined;
  history: History | undefined;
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

  /** Given its options, a request may share a message with others. */
  async call<Request, Response>(
    method: Method<Request, Response>,
    request: Uint8Array,
    signal: Signal,
    metadata?: Metadata,
    options?: SendOptions,
  ): Promise<Response> {
    this.#calls++;
    const floor = method.path.startsWith(KV_SERVICE) ? this.history?.revision : 0n;
    try {
      const bytes = await abortable<Uint8Array>(signal, (resolve, reject) => {
        const { path } = method;
        if (options && this.#batcher)
          return this.#batcher.send({ path, request, metadata, options, resolve, reject }, this.#calls === 1);
        const call = callOnce(this.connection, { path, request, metadata, resolve, reject });
        return () => call.cancel();
      });
      const response = method.decode(bytes);
      this.checkHeader(response, floor);
      return response;
    } finally {
      if (--this.#calls === 0 && this.retired.aborted) this.close();
    }
  }

  /** Throws, and retires the link, if a response cannot be from the store that the link was chosen for. */
  checkHeader(response: unknown, floor = 0n): void {
    // Every response of etcd's API has one.
    const { header } = response as { header?: ResponseHeader };
    if (!this.history || this.history.note(header, floor)) return;
    mark("client: another store answered on the same connection");
    this.retire();
    throw new ConnectionError("the store behind it was replaced, or has gone back in time", false);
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
