// Cancellation. Thousands of elections may share one signal, and an AbortSignal warns above ten
// listeners and slows down with each, so every signal gets a single listener here.
import type { Clock } from "../base/clock.js";

export type MaybeSignal = AbortSignal | undefined;

const listenersOf = new WeakMap<AbortSignal, Set<() => void>>();

/** Calls back when the signal aborts, or now if it has. Returns a function that unsubscribes. */
export function onAbort(signal: MaybeSignal, listener: () => void): () => void {
  if (signal?.aborted) listener();
  if (signal === undefined || signal.aborted) return () => {};
  const listeners = listenersOf.get(signal) ?? listenTo(signal);
  listeners.add(listener);
  return () => void listeners.delete(listener);
}

function listenTo(signal: AbortSignal): Set<() => void> {
  const listeners = new Set<() => void>();
  listenersOf.set(signal, listeners);
  const dispatch = (): void => {
    for (const listener of listeners) listener();
    listeners.clear();
  };
  signal.addEventListener("abort", dispatch, { once: true });
  return listeners;
}

const FINISHED = new DOMException("the work that this signal belonged to is over", "AbortError");

/** A signal that aborts with any of its parents. It must be aborted in the end, to let go of them. */
export class Scope {
  readonly #controller = new AbortController();
  readonly #undo: (() => void)[] = [];
  readonly signal: AbortSignal = this.#controller.signal;

  constructor(...parents: MaybeSignal[]) {
    for (const parent of parents) {
      if (!this.signal.aborted) this.#undo.push(onAbort(parent, () => this.abort(parent?.reason)));
    }
  }

  /** Calls back after the delay, unless the scope is over by then. */
  after(clock: Clock, delayMs: number, callback: () => void): void {
    if (this.signal.aborted) return;
    const timer = clock.after(delayMs, callback);
    this.#undo.push(() => timer.cancel());
  }

  abort(reason: unknown = FINISHED): void {
    for (const undo of this.#undo.splice(0)) undo();
    this.#controller.abort(reason);
  }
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
  source: (signal: AbortSignal) => AsyncIterable<T>,
): AsyncGenerator<T> {
  const scope = new Scope(...parents);
  try {
    yield* source(scope.signal);
  } catch (error) {
    if (!scope.signal.aborted) throw error;
  } finally {
    scope.abort();
  }
}

/** A promise that the signal rejects. `start` returns what undoes it in that case. */
export function abortable<T>(
  signal: AbortSignal,
  start: (resolve: (value: T) => void, reject: (error: unknown) => void) => () => void,
): Promise<T> {
  let unsubscribe: (() => void) | undefined;
  return new Promise<T>((resolve, reject) => {
    signal.throwIfAborted();
    const undo = start(resolve, reject);
    unsubscribe = onAbort(signal, () => {
      reject(signal.reason);
      undo();
    });
  }).finally(() => unsubscribe?.());
}

/** Wakes whoever waits. Unlike a shared promise, it keeps nothing of a waiter that gave up. */
export class Bell {
  readonly #waiters = new Set<() => void>();

  wait(signal: AbortSignal): Promise<void> {
    return abortable<void>(signal, (resolve) => {
      this.#waiters.add(resolve);
      return () => this.#waiters.delete(resolve);
    });
  }

  ring(): void {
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
