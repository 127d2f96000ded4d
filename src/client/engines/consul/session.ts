import { Lease, type Renewal, Stopwatch } from "../../lease.js";
import { type Signal, scoped } from "../../signals.js";
import { SESSION_NAME_PREFIX } from "./lock-key.js";
import type { Requests } from "./requests.js";
import type { Request } from "./transport.js";
import { indexOf, parse, transactionRequest } from "./wire.js";

const CLOSE_MAX_MS = 2000;

export function infoRequest(id: string): Request {
  return { method: "GET", path: `session/info/${encodeURIComponent(id)}?consistent` };
}

/**
 * One contender's session. Consul may end it at any moment, as when it removes the session's node. What the
 * holder may believe after that is less than a TTL, and the lock delay keeps the key for a whole one.
 */
export class Session {
  readonly lease: Lease;
  /** The keys for which an acquire was ever sent, whatever came of it. */
  readonly mayHold = new Set<string>();

  static async open(requests: Requests, key: string, ttlMs: number, signal: Signal): Promise<Session> {
    const TTL = `${Math.ceil(ttlMs)}ms`;
    const terms = { Name: SESSION_NAME_PREFIX + key, TTL, LockDelay: TTL, Behavior: "release", Checks: [] };
    const sent = new Stopwatch(requests.network.clock);
    // A second session that this may make holds nothing, and runs out.
    const request = { method: "PUT", path: "session/create", body: JSON.stringify(terms) } as const;
    const { ID } = parse<{ ID: string }>(await requests.ask(request, { signal }));
    return new Session(requests, ID, ttlMs, sent);
  }

  private constructor(
    private readonly requests: Requests,
    readonly id: string,
    readonly ttlMs: number,
    sent: Stopwatch,
  ) {
    const renew = (signal: Signal): Promise<Renewal> => this.#renew(signal);
    this.lease = new Lease(requests.network.clock, { ttlMs, sent, revision: requests.index, renew });
  }

  /** The keys go first: a session that ends while it holds one starts the lock delay. Never rejects. */
  async close(): Promise<void> {
    const { requests, id: Session } = this;
    await scoped([], async (scope) => {
      scope.after(requests.network.clock, CLOSE_MAX_MS, () => scope.abort());
      for (const Key of this.mayHold) {
        const letGo = transactionRequest([
          { Verb: "check-session", Key, Session },
          { Verb: "delete", Key },
        ]);
        await requests.sendUntilAnswered(letGo, scope).catch(() => {});
      }
      await requests.sendUntilAnswered({ method: "PUT", path: `session/destroy/${Session}` }, scope);
    }).catch(() => {});
  }

  /** A deposed leader acknowledges renewals of sessions that are gone, so only a quorum's word counts. */
  async #renew(signal: Signal): Promise<Renewal> {
    await this.requests.sendUntilAnswered({ method: "PUT", path: `session/renew/${this.id}` }, signal);
    const info = await this.requests.sendUntilAnswered(infoRequest(this.id), signal);
    return { revision: indexOf(info), alive: Boolean(parse<unknown[] | null>(info)?.length) };
  }
}
