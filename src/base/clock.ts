export interface Timer {
  /** Harmless once the timer has fired or been cancelled. */
  cancel(): void;
}

/** Time, passed in so that the simulator can run production code on a virtual one. */
export interface Clock {
  /** Milliseconds from an arbitrary start. Never goes back, but may stop while the machine is suspended. */
  monotonicMs(): number;
  /** Milliseconds since 1970. May jump either way. */
  wallMs(): number;
  /** Calls back once. It may be late by any amount, or early by a millisecond, so check the time. */
  after(delayMs: number, callback: () => void): Timer;
  /** Calls back once the input that has already arrived is handled. Work is batched up to that point. */
  soon(callback: () => void): void;
}

/** Node fires a longer timer at once. */
const TIMER_MAX_MS = 2 ** 31 - 1;

export const systemClock: Clock = {
  monotonicMs: () => performance.now(),
  wallMs: () => Date.now(),
  after(delayMs, callback) {
    let timeout: NodeJS.Timeout;
    const arm = (leftMs: number): void => {
      timeout =
        leftMs > TIMER_MAX_MS
          ? setTimeout(arm, TIMER_MAX_MS, leftMs - TIMER_MAX_MS)
          : setTimeout(callback, Math.max(0, Math.ceil(leftMs)));
    };
    arm(delayMs);
    return { cancel: () => clearTimeout(timeout) };
  },
  soon(callback) {
    setImmediate(callback);
  },
};

/** Resolves after the delay, or rejects with the signal's reason. */
export function sleep(clock: Clock, delayMs: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const abort = (): void => {
      timer.cancel();
      reject(signal?.reason);
    };
    const timer = clock.after(delayMs, () => {
      signal?.removeEventListener("abort", abort);
      resolve();
    });
    signal?.addEventListener("abort", abort, { once: true });
  });
}
