import { mark } from "../../../base/coverage.js";
import type { AcquireOptions, Claim, ClaimRequest, HeldClaim } from "../../engine.js";
import { RequestError, UnsupportedError } from "../../errors.js";
import type { Signal } from "../../signals.js";
import { awaitChange, readThroughOutages, WAIT_MS } from "./follow.js";
import { watchHeldKey } from "./held-key.js";
import { encodeLockValue, holderOf, LOCK_FLAGS, lockSpan, lockValueOf, SEMAPHORE_FLAGS } from "./lock-key.js";
import type { Requests } from "./requests.js";
import type { Session } from "./session.js";
import {
  type Committed,
  committedOf,
  type Operation,
  type Snapshot,
  type Span,
  type Stored,
  transactionRequest,
  unchanged,
} from "./wire.js";

/** Consul does not announce the end of a lock delay. */
const DELAY_POLL_MS = 500;

/** Every write here is conditional on what was read, so it may arrive twice or late, and a read settles it. */
export class ConsulClaim implements Claim {
  readonly key: string;
  readonly #span: Span;
  /** The state in which the key was left by a holder that did not let go, and when that was first seen. */
  #abandoned: { readonly revision: bigint; readonly seenAtMs: number } | undefined;

  constructor(
    private readonly requests: Requests,
    private readonly session: Session,
    private readonly request: ClaimRequest,
  ) {
    this.#span = lockSpan(request.name);
    this.key = this.#span.key;
  }

  async evictStale(signal: Signal): Promise<void> {
    const { key } = this;
    for (;;) {
      const [entry] = (await this.#read(signal)).entries;
      if (!entry || lockValueOf(entry)?.id !== this.request.id) return;
      const { refused } = await this.#commit([unchanged(key, entry), { Verb: "delete", Key: key }], signal);
      if (!refused) return;
    }
  }

  async acquire(options: AcquireOptions): Promise<HeldClaim | undefined> {
    const entry = await this.#acquire(options);
    return entry && watchHeldKey(this.requests, this.session, entry);
  }

  /** Resolves to the key as this session acquired it. */
  async #acquire({ wait, onWait, signal }: AcquireOptions): Promise<Stored | undefined> {
    const { requests, key } = this;
    for (let heard: Snapshot | undefined; ; ) {
      const snapshot = heard ?? (await this.#read(signal));
      const [entry] = snapshot.entries;
      heard = undefined;
      if (entry?.session === this.session.id) {
        mark("consul: a read settled an acquire");
        return entry;
      }
      if (entry?.flags === SEMAPHORE_FLAGS) {
        throw new UnsupportedError(
          `${key} belongs to a semaphore, such as \`consul lock -n\`; use another name, or delete the key if that is over`,
        );
      }
      let waitMs = entry?.session ? WAIT_MS : this.#owedMs(entry);
      if (waitMs <= 0) {
        const { results, refused } = await this.#commit(
          [unchanged(key, entry), ...this.#acquisition()],
          signal,
        );
        if (!refused) return results.at(-1);
        if (refused.at === 0) continue;
        if (!wait) return undefined;
        waitMs = DELAY_POLL_MS;
      } else if (!wait && (entry?.session || (await this.#isDelayed(signal)))) return undefined;
      if (entry && (entry.session || lockValueOf(entry))) onWait?.(holderOf(entry));
      heard = await awaitChange(requests, this.#span, snapshot, signal, Math.min(waitMs, WAIT_MS));
    }
  }

  #read(signal: Signal): Promise<Snapshot> {
    return readThroughOutages(this.requests, this.#span, { signal, staleMaxMs: this.session.ttlMs });
  }

  /**
   * Consul keeps a lock delay only in memory, and a server that starts from a snapshot has none. So a
   * contender counts the last holder's TTL too, from when it first saw that the session had ended.
   */
  #owedMs(entry: Stored | undefined): number {
    const stored = entry && lockValueOf(entry);
    if (!stored) return 0;
    const nowMs = this.requests.network.clock.monotonicMs();
    if (this.#abandoned?.revision !== entry.modRevision)
      this.#abandoned = { revision: entry.modRevision, seenAtMs: nowMs };
    return this.#abandoned.seenAtMs + stored.ttl - nowMs;
  }

  /** Asks Consul whether it would let the key be acquired, in a transaction that cannot succeed. */
  async #isDelayed(signal: Signal): Promise<boolean> {
    const { refused } = await this.#commit(
      [this.#lock(), { Verb: "check-not-exists", Key: this.key }],
      signal,
    );
    return refused?.at === 0;
  }

  #acquisition(): Operation[] {
    this.session.mayHold.add(this.key);
    return [{ Verb: "delete", Key: this.key }, this.#lock()];
  }

  #lock(): Operation {
    const { id, value } = this.request;
    const Value = encodeLockValue({ id, value, ttl: this.session.ttlMs });
    return { Verb: "lock", Key: this.key, Session: this.session.id, Flags: LOCK_FLAGS, Value };
  }

  /** The only refusals that it returns are a failed check, a key that is taken, and a lock delay. */
  async #commit(operations: Operation[], signal: Signal): Promise<Committed> {
    const { lease } = this.session;
    const sending = { signal, guard: () => lease.check() };
    const committed = committedOf(
      operations,
      await this.requests.ask(transactionRequest(operations), sending),
    );
    const { refused } = committed;
    if (!refused || operations[refused.at]?.Verb.startsWith("check")) return committed;
    if (/lock delay|already held/.test(refused.why)) return committed;
    if (/invalid session/.test(refused.why)) {
      lease.fail({ kind: "revoked", detail: "Consul had ended its session" });
    }
    throw new RequestError(`Consul refused to let ${this.key} be acquired: ${refused.why}`);
  }
}
