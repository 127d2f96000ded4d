import { Rotation } from "../base/rotation.js";
import { RequestError, UnavailableError, UnknownOutcomeError } from "./errors.js";
import { type MaybeSignal, onAbort, type Signal } from "./signals.js";

const MIB = 2 ** 20;
/** More than one connection takes, so that the queue moves on while a silent one keeps its writes. */
export const STARTED_MAX = { requests: 512, bytes: 16 * MIB };
export const WAITING_MAX = { requests: 2 ** 20, bytes: 1024 * MIB };

/** A request that has not started. There may be a million, so it has no timer, scope or encoded form yet. */
interface Waiter {
  readonly bytes: number;
  start(): Promise<unknown>;
  resolve(result: unknown): void;
  reject(error: unknown): void;
  unsubscribe: (() => void) | undefined;
}

/**
 * Hands a client's `kv` requests to its engine in order, a bounded number at a time. A request's time-out
 * begins only there. Renewals and campaigns do not come through here, so they pass all that waits.
 */
export class RequestQueue {
  readonly #waiting = new Rotation<Waiter>();
  #waitingBytes = 0;
  #started = 0;
  #startedBytes = 0;
  #answers = 0;

  /** While it waits, either signal rejects it with its reason. */
  run<T>(bytes: number, start: () => Promise<T>, signal: MaybeSignal, other?: MaybeSignal): Promise<T> {
    return new Promise<T>((resolve, reject) => {
      const waiter: Waiter = {
        bytes,
        start,
        resolve,
        reject,
        unsubscribe: undefined,
      };
      if (this.#waiting.size === 0 && this.#hasRoom) this.#start(waiter);
      else this.#add(waiter, signal, other);
    });
  }

  /** Rejects all that wait. */
  clear(error: unknown): void {
    for (const waiter of this.#waiting) this.#reject(waiter, error);
  }

  get #hasRoom(): boolean {
    return this.#started < STARTED_MAX.requests && this.#startedBytes < STARTED_MAX.bytes;
  }

  #add(waiter: Waiter, signal: MaybeSignal, other: MaybeSignal): void {
    signal?.throwIfAborted();
    other?.throwIfAborted();
    if (this.#waiting.size >= WAITING_MAX.requests || this.#waitingBytes + waiter.bytes > WAITING_MAX.bytes) {
      throw new UnavailableError(
        `this client's queue is full, so the request was not sent: ${this.#waiting.size} requests of ` +
          `${Math.round(this.#waitingBytes / MIB)} MiB wait, and it holds ${WAITING_MAX.requests} or ` +
          `${WAITING_MAX.bytes / MIB} MiB; await some before starting more`,
      );
    }
    this.#waiting.add(waiter);
    this.#waitingBytes += waiter.bytes;
    if (signal) this.#rejectOnAbort(waiter, signal);
    if (other) this.#rejectOnAbort(waiter, other);
  }

  #rejectOnAbort(waiter: Waiter, signal: Signal): void {
    const earlier = waiter.unsubscribe;
    const unsubscribe = onAbort(signal, () => this.#reject(waiter, signal.reason));
    waiter.unsubscribe = () => {
      earlier?.();
      unsubscribe();
    };
  }

  #start({ bytes, start, resolve, reject }: Waiter): void {
    const answers = this.#answers;
    let result: Promise<unknown>;
    this.#started++;
    this.#startedBytes += bytes;
    try {
      result = start();
    } catch (error) {
      result = Promise.reject(error);
    }
    result.then(
      (value) => {
        this.#answers++;
        resolve(value);
        this.#finish(bytes);
      },
      (error) => {
        if (error instanceof RequestError) this.#answers++;
        reject(error);
        // After a whole time-out with no answer to any request, the rest would only take turns at timing out.
        const outage = answers === this.#answers && outageBehind(error);
        if (outage) this.clear(outage);
        this.#finish(bytes);
      },
    );
  }

  #finish(bytes: number): void {
    this.#started--;
    this.#startedBytes -= bytes;
    while (this.#hasRoom) {
      const waiter = this.#waiting.take();
      if (!waiter) return;
      this.#release(waiter);
      this.#start(waiter);
    }
  }

  #reject(waiter: Waiter, error: unknown): void {
    this.#waiting.delete(waiter);
    this.#release(waiter);
    waiter.reject(error);
  }

  #release({ bytes, unsubscribe }: Waiter): void {
    this.#waitingBytes -= bytes;
    unsubscribe?.();
  }
}

/** The time-out that ended a request, if one did. */
function outageBehind(error: unknown): UnavailableError | undefined {
  const cause = error instanceof UnknownOutcomeError ? error.cause : error;
  return cause instanceof UnavailableError ? cause : undefined;
}
