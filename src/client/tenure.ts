import { present } from "../base/assert.js";
import { mark } from "../base/coverage.js";
import type { Tenure } from "./api.js";
import { aFunction } from "./checks.js";
import { type Context, guarded } from "./context.js";
import type { HeldClaim } from "./engine.js";
import { CleanupTimeoutError, type Ending, TenureEndedError } from "./errors.js";
import { textStore } from "./kv.js";
import type { KeyValueStore } from "./kv-api.js";
import type { Candidate } from "./patterns/candidate.js";
import { onAbort, settlesWithin } from "./signals.js";

export interface Acquisition extends HeldClaim {
  readonly key: string;
  /** Lets the next contender in, once the lease has ended. Waits a bounded time and never rejects. */
  release(): Promise<void>;
}

/**
 * The life of one tenure: it stands, its signal aborts, its work settles, and only then it lets go.
 * The lease is renewed up to that last step, unless it is lost first.
 */
export class TenureController {
  /** The user's view. */
  readonly tenure: Tenure;
  /** Resolves once it has let go, or has given up waiting for its work. */
  readonly finished: Promise<void>;
  leaderThrew = false;
  readonly #controller = new AbortController();
  readonly #deferred: (() => unknown)[] = [];
  readonly #working = new Set<Promise<void>>();
  #leading = false;

  constructor(
    private readonly context: Context,
    private readonly candidate: Candidate,
    private readonly acquired: Acquisition,
    private readonly report: (error: unknown) => void,
  ) {
    const { signal } = this.#controller;
    const fence = { signal, leaseEnded: acquired.lease.signal, check: () => this.#check() };
    this.tenure = this.#view(textStore(context, acquired.store, fence));
    this.finished = new Promise<void>((resolve) => onAbort(signal, resolve)).then(() => this.#finish());
    context.track(this.finished);
    onAbort(acquired.lease.signal, () =>
      this.#abort(present(acquired.lease.ending, "an ended lease has its reason")),
    );
  }

  /** Runs the `leader` callback, and resigns if it throws. */
  async lead(callback: () => unknown): Promise<void> {
    this.#leading = true;
    await this.#work(callback, () => {
      this.leaderThrew = true;
      void this.resign("its leader callback threw");
    });
    this.#leading = false;
  }

  resign(detail: string): Promise<void> {
    this.#abort(
      this.acquired.lease.ending ?? { kind: "released", detail, revision: this.acquired.lease.revision },
    );
    return this.finished;
  }

  #view(kv: KeyValueStore): Tenure {
    const { name, id, value } = this.candidate;
    const { key, token, lease } = this.acquired;
    const release = async (): Promise<void> => {
      const finished = this.resign("it was released");
      // The callback may be the caller, and `finished` waits for the callback.
      if (!this.#leading) await finished;
    };
    return {
      name,
      id,
      value,
      key,
      token,
      signal: this.#controller.signal,
      kv,
      get held() {
        return lease.remainingMs > 0;
      },
      get remainingMs() {
        return lease.remainingMs;
      },
      defer: (cleanup) => {
        aFunction("the argument of defer()", cleanup);
        if (this.#controller.signal.aborted) void this.#work(cleanup);
        else this.#deferred.push(cleanup);
      },
      onRenew: (listener) => {
        aFunction("the argument of onRenew()", listener);
        const call = (): void => void guarded(listener, this.report);
        lease.renewListeners.add(call);
        return () => void lease.renewListeners.delete(call);
      },
      release,
      [Symbol.asyncDispose]: release,
    };
  }

  #check(): void {
    const { ending } = this.acquired.lease;
    if (ending === undefined) return;
    const reason: TenureEndedError = this.#controller.signal.reason;
    // A loss in the middle of resigning comes too late for the signal.
    throw reason.kind === ending.kind ? reason : new TenureEndedError(this.tenure, ending);
  }

  #abort(ending: Ending): void {
    if (this.#controller.signal.aborted) return;
    this.#controller.abort(new TenureEndedError(this.tenure, ending));
    // All at once: one that hangs must not keep the others' work alive.
    for (const cleanup of this.#deferred.splice(0).reverse()) void this.#work(cleanup);
  }

  #work(callback: () => unknown, onFailure?: () => void): Promise<void> {
    const work = guarded(callback, (error) => {
      if (this.#controller.signal.aborted && isAbort(error, this.tenure)) return;
      onFailure?.();
      this.report(error);
    }).then(() => void this.#working.delete(work));
    this.#working.add(work);
    return work;
  }

  async #settle(): Promise<void> {
    while (this.#working.size > 0) await Promise.all(this.#working);
  }

  async #finish(): Promise<void> {
    const { cleanupTimeoutMs } = this.candidate;
    const reason: TenureEndedError = this.#controller.signal.reason;
    const settled = this.#settle();
    const inTime = await settlesWithin(this.context.clock, cleanupTimeoutMs, settled);
    this.acquired.lease.end({ kind: "released", detail: "it was released" });
    if (inTime) return this.acquired.release();
    // The work may be acting on what `remainingMs` last promised it, so the lease is not cut short.
    mark("client: cleanup outlasted its bound");
    void settled.then(() => this.acquired.release());
    this.report(new CleanupTimeoutError(reason, cleanupTimeoutMs));
  }
}

function isAbort(error: unknown, { key }: Tenure): boolean {
  return error instanceof TenureEndedError ? error.key === key : isAbortError(error);
}

/** What Node's own functions throw when their signal aborts. */
export function isAbortError(error: unknown): boolean {
  return error instanceof Error && error.name === "AbortError";
}
