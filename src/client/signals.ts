// Cancellation. An AbortSignal costs more to make than a request, and warns above ten listeners, so the
// client's own signals are scopes, and each AbortSignal that it is given gets a single listener.
// bench/cancellation.ts measures the difference.

import type { Clock } from "../base/clock.js";
import type { Limiter } from "../base/limiter.js";

export type Signal = AbortSignal | Scope;
export type MaybeSignal = Signal | undefined;

const FINISHED = new DOMException("the work that this signal belonged to is over", "AbortError");

/** A link in a ring of listeners. Every request joins and leaves several, and a Set would cost more than the rest. */
class ListenerNode {
  before: ListenerNode = this;
  after: ListenerNode = this;

  constructor(readonly listener: (() => void) | undefined) {}

  add(listener: () => void): ListenerNode {
    const added = new ListenerNode(listener);
    added.before = this.before;
    added.after = this;
    this.before.after = added;
    this.before = added;
    return added;
  }

  leave(): void {
    this.before.after = this.after;
    this.after.before = this.before;
    this.before = this;
    this.after = this;
  }
}

/** A signal that aborts with any of its parents. It must be aborted in the end, to let go of them. */
export class Scope {
  #ended: { readonly reason: unknown } | undefined;
  #controller: AbortController | undefined;
  readonly #listeners = new ListenerNode(undefined);

  constructor(...parents: MaybeSignal[]) {
    for (const parent of parents) {
      if (parent) this.onAbort(onAbort(parent, () => this.abort(parent.reason)));
    }
  }

  get aborted(): boolean {
    return this.#ended !== undefined;
  }

  get reason(): unknown {
    return this.#ended?.reason;
  }

  /** The scope as an AbortSignal, for code that needs a real one. */
  get signal(): AbortSignal {
    if (!this.#controller) {
      const controller = new AbortController();
      this.#controller = controller;
      this.onAbort(() => controller.abort(this.reason));
    }
    return this.#controller.signal;
  }

  throwIfAborted(): void {
    if (this.#ended) throw this.#ended.reason;
  }

  /** Calls back when it aborts, or now if it has. Returns a function that unsubscribes. */
  onAbort(listener: () => void): () => void {
    if (this.#ended) {
      listener();
      return () => {};
    }
    const node = this.#listeners.add(listener);
    return () => node.leave();
  }

  /** Calls back after the delay, unless the scope is over by then. */
  after(clock: Clock, delayMs: number, callback: () => void): void {
    const timer = clock.after(delayMs, callback);
    this.onAbort(() => timer.cancel());
  }

  abort(reason: unknown = FINISHED): void {
    if (this.#ended) return;
    this.#ended = { reason };
    for (let next = this.#listeners.after; next.listener; next = this.#listeners.after) {
      next.leave();
      next.listener();
    }
  }
}

/** Stands in for an AbortSignal while anything of the client's listens to it. */
class SignalAdapter extends Scope {
  listeners = 0;

  handleEvent(): void {
    this.abort();
  }
}

const adapters = new WeakMap<AbortSignal, SignalAdapter>();

/** As `Scope.onAbort`, for either kind of signal. */
export function onAbort(signal: Signal, listener: () => void): () => void {
  if (signal instanceof Scope) return signal.onAbort(listener);
  const adapter = adapters.get(signal) ?? adapt(signal);
  adapter.listeners++;
  // Another of the signal's listeners may be the caller, ahead of ours.
  if (signal.aborted) adapter.abort();
  const leave = adapter.onAbort(listener);
  let left = false;
  return () => {
    if (left) return;
    left = true;
    leave();
    if (--adapter.listeners > 0) return;
    // Node keeps a signal from `AbortSignal.any` or `timeout` alive for as long as it has a listener.
    signal.removeEventListener("abort", adapter);
    adapters.delete(signal);
  };
}

function adapt(signal: AbortSignal): SignalAdapter {
  const adapter = new SignalAdapter();
  adapters.set(signal, adapter);
  signal.addEventListener("abort", adapter, { once: true });
  return adapter;
}

/** Runs work in a scope that ends with it. */
export async function scoped<T>(parents: MaybeSignal[], work: (scope: Scope) => Promise<T>): Promise<T> {
  const scope = new Scope(...parents);
  try {
    return await work(scope);
  } finally {
    scope.abort();
  }
}

/** Iterates in a scope, and ends without an error when one of the parents aborts. */
export async function* iterateUntil<T>(
  parents: MaybeSignal[],
  source: (signal: Signal) => AsyncIterable<T>,
): AsyncGenerator<T> {
  const scope = new Scope(...parents);
  try {
    yield* source(scope);
  } catch (error) {
    if (!scope.aborted) throw error;
  } finally {
    scope.abort();
  }
}

/** A promise that the signal rejects. `start` returns what undoes it in that case, if anything need be. */
export function abortable<T>(
  signal: Signal,
  start: (resolve: (value: T) => void, reject: (error: unknown) => void) => (() => void) | undefined,
): Promise<T> {
  return new Promise<T>((resolve, reject) => {
    signal.throwIfAborted();
    let unsubscribe: (() => void) | undefined;
    let settled = false;
    const settle =
      <Outcome>(finish: (outcome: Outcome) => void) =>
      (outcome: Outcome): void => {
        settled = true;
        unsubscribe?.();
        finish(outcome);
      };
    const undo = start(settle(resolve), settle(reject));
    unsubscribe = onAbort(signal, () => {
      reject(signal.reason);
      undo?.();
    });
    if (settled) unsubscribe();
  });
}

/** Stops waiting when the signal aborts. The work behind the promise goes on. */
export function unlessAborted<T>(signal: Signal, promise: Promise<T>): Promise<T> {
  return abortable<T>(signal, (resolve, reject) => void promise.then(resolve, reject));
}

/** Ends early, without an error, if the signal aborts. */
export function delay(clock: Clock, delayMs: number, signal: Signal): Promise<void> {
  return abortable<void>(signal, (resolve) => {
    const timer = clock.after(delayMs, resolve);
    return () => timer.cancel();
  }).catch(() => {});
}

/** Waits for a permit, after `tryAcquire` has failed. */
export function acquirePermit(limiter: Limiter, signal: Signal): Promise<void> {
  return abortable<void>(signal, (resolve) => limiter.wait(resolve));
}

/** Wakes whoever waits. Unlike a shared promise, it keeps nothing of a waiter that gave up. */
export class Notifier {
  readonly #waiters = new Set<() => void>();

  wait(signal: Signal): Promise<void> {
    return abortable<void>(signal, (resolve) => {
      this.#waiters.add(resolve);
      return () => this.#waiters.delete(resolve);
    });
  }

  notify(): void {
    for (const wake of this.#waiters) wake();
    this.#waiters.clear();
  }
}

/** Resolves to whether the promise settled within the limit. */
export function settlesWithin(clock: Clock, limitMs: number, promise: Promise<unknown>): Promise<boolean> {
  return new Promise((resolve) => {
    const timer = clock.after(limitMs, () => resolve(false));
    const settled = (): void => {
      timer.cancel();
      resolve(true);
    };
    promise.then(settled, settled);
  });
}
