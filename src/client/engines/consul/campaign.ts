import { mark } from "../../../base/coverage.js";
import type { Campaign, Win } from "../../engine.js";
import { CandidacyEndedError, RequestError, UnsupportedError } from "../../errors.js";
import { LeaseOver } from "../../lease.js";
import { type Signal, scoped } from "../../signals.js";
import { awaitChange, readAtLast, WAIT_MS } from "./follow.js";
import { claimOf, encodeClaim, holderOf, LOCK_FLAGS, lockSpan, SEMAPHORE_FLAGS } from "./lock-key.js";
import type { Requests } from "./requests.js";
import { Session } from "./session.js";
import { winOf } from "./win.js";
import {
  type Committed,
  committedOf,
  type Operation,
  readRequest,
  type Snapshot,
  type Span,
  type Stored,
  snapshotOf,
  transactionRequest,
  unchanged,
} from "./wire.js";

/** Consul does not announce the end of a lock delay. */
const DELAY_POLL_MS = 500;

export async function campaign(requests: Requests, request: Campaign): Promise<Win | undefined> {
  const { name, ttlMs, signal } = request;
  const span = lockSpan(name);
  if (!request.wait && !request.replaceStale) {
    const { entries } = snapshotOf(await requests.ask(readRequest(span), { signal }));
    if (entries[0]?.session) return undefined;
  }
  const session = await Session.open(requests, span.key, ttlMs, signal);
  let won: Stored | undefined;
  try {
    won = await scoped([signal, session.lease.signal], (scope) =>
      new Contest(requests, request, session, span, scope).run(),
    );
    return won && winOf(requests, session, won);
  } catch (error) {
    throw error instanceof LeaseOver ? new CandidacyEndedError({ name, key: span.key }, error.ending) : error;
  } finally {
    if (!won) await session.close();
  }
}

/** Every write here is conditional on what was read, so it may arrive twice or late, and a read settles it. */
class Contest {
  #waited = false;
  /** The state in which the key was left by a holder that did not let go, and when that was first seen. */
  #abandoned: { readonly revision: bigint; readonly seenAtMs: number } | undefined;

  constructor(
    private readonly requests: Requests,
    private readonly request: Campaign,
    private readonly session: Session,
    private readonly span: Span,
    private readonly signal: Signal,
  ) {}

  /** Resolves to the key as this session acquired it, or to `undefined` if it would have to wait and may not. */
  async run(): Promise<Stored | undefined> {
    const { requests, request, span, signal } = this;
    if (request.replaceStale) await this.#evictNamesake();
    for (let heard: Snapshot | undefined; ; ) {
      const snapshot = heard ?? (await this.#read());
      const [entry] = snapshot.entries;
      heard = undefined;
      if (entry?.session === this.session.id) {
        mark("consul: a read settled an acquire");
        return entry;
      }
      if (entry?.flags === SEMAPHORE_FLAGS) {
        throw new UnsupportedError(
          `${span.key} belongs to a semaphore, such as \`consul lock -n\`; use another name, or delete the key if that is over`,
        );
      }
      let waitMs = entry?.session ? WAIT_MS : this.#owedMs(entry);
      if (waitMs <= 0) {
        const { results, refused } = await this.#commit(unchanged(span.key, entry), ...this.#acquisition());
        if (!refused) return results.at(-1);
        if (refused.at === 0) continue;
        if (!request.wait) return undefined;
        waitMs = DELAY_POLL_MS;
      } else if (!request.wait && (entry?.session || (await this.#isDelayed()))) return undefined;
      if (entry && !this.#waited && (entry.session || claimOf(entry))) {
        this.#waited = true;
        request.onWait?.(holderOf(entry));
      }
      heard = await awaitChange(requests, span, snapshot, signal, Math.min(waitMs, WAIT_MS));
    }
  }

  #read(): Promise<Snapshot> {
    return readAtLast(this.requests, this.span, { signal: this.signal, staleMaxMs: this.request.ttlMs });
  }

  /**
   * Consul keeps a lock delay only in memory, and a server that starts from a snapshot has none. So a
   * contender counts the last holder's TTL too, from when it first saw that the session had ended.
   */
  #owedMs(entry: Stored | undefined): number {
    const claim = entry && claimOf(entry);
    if (!claim) return 0;
    const nowMs = this.requests.network.clock.monotonicMs();
    if (this.#abandoned?.revision !== entry.modRevision)
      this.#abandoned = { revision: entry.modRevision, seenAtMs: nowMs };
    return this.#abandoned.seenAtMs + claim.ttl - nowMs;
  }

  /** Asks Consul whether it would let the key be acquired, in a transaction that cannot succeed. */
  async #isDelayed(): Promise<boolean> {
    const { refused } = await this.#commit(this.#lock(), { Verb: "check-not-exists", Key: this.span.key });
    return refused?.at === 0;
  }

  async #evictNamesake(): Promise<void> {
    const { span } = this;
    for (;;) {
      const [entry] = (await this.#read()).entries;
      if (!entry || claimOf(entry)?.id !== this.request.id) return;
      const { refused } = await this.#commit(unchanged(span.key, entry), { Verb: "delete", Key: span.key });
      if (!refused) return;
    }
  }

  #acquisition(): Operation[] {
    this.session.mayHold = true;
    return [{ Verb: "delete", Key: this.span.key }, this.#lock()];
  }

  #lock(): Operation {
    const { id, value, ttlMs: ttl } = this.request;
    const Value = encodeClaim({ id, value, ttl });
    return { Verb: "lock", Key: this.span.key, Session: this.session.id, Flags: LOCK_FLAGS, Value };
  }

  /** The only refusals that it returns are a failed check, a key that is taken, and a lock delay. */
  async #commit(...operations: Operation[]): Promise<Committed> {
    const { lease } = this.session;
    const sending = { signal: this.signal, guard: () => lease.check() };
    const committed = committedOf(
      operations,
      await this.requests.ask(transactionRequest(operations), sending),
    );
    const { refused } = committed;
    if (!refused || operations[refused.at]?.Verb.startsWith("check")) return committed;
    if (/lock delay|already held/.test(refused.why)) return committed;
    if (/invalid session/.test(refused.why)) {
      lease.end({ kind: "revoked", detail: "Consul had ended its session", revision: lease.revision });
      lease.check();
    }
    throw new RequestError(`Consul refused to let ${this.span.key} be acquired: ${refused.why}`);
  }
}
