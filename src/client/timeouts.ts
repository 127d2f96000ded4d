import type { Clock, Timer } from "../base/clock.js";
import type { Scope } from "./signals.js";

/** The time-out of one request. */
export interface Timeout {
  /** Leaves a wait behind the client's other requests out of the count, for as long as servers answer those. */
  excluding<T>(wait: Promise<T>): Promise<T>;
}

/**
 * Times a client's requests. A write that times out on its way has an unknown outcome, so time that the
 * client itself takes is not counted: neither the rest of the turn that made a request, nor a wait for a place.
 */
export class Timeouts {
  #answeredMs = Number.NEGATIVE_INFINITY;
  #turn: { endMs: number } | undefined;

  constructor(
    private readonly clock: Clock,
    private readonly timeoutMs: number,
  ) {}

  /** A server has answered some request. */
  answered(): void {
    this.#answeredMs = this.clock.monotonicMs();
  }

  /** Aborts the scope with that error when the time is up. */
  start(scope: Scope, error: () => Error): Timeout {
    const { clock, timeoutMs } = this;
    const turn = this.#turn ?? this.#beginTurn();
    let excludedMs = 0;
    let waiting = false;
    let timer: Timer;
    const check = (): void => {
      if (scope.aborted) return;
      const sinceMs = Math.max(turn.endMs + excludedMs, waiting ? this.#answeredMs : -Infinity);
      const leftMs = sinceMs + timeoutMs - clock.monotonicMs();
      if (leftMs >= 1) timer = clock.after(leftMs, due);
      else scope.abort(error());
    };
    // An answer that came while the process was busy is read first.
    const due = (): void => clock.soon(check);
    timer = clock.after(timeoutMs, due);
    scope.onAbort(() => timer.cancel());
    return {
      async excluding(wait) {
        const startMs = clock.monotonicMs();
        waiting = true;
        try {
          return await wait;
        } finally {
          waiting = false;
          excludedMs += Math.max(0, clock.monotonicMs() - Math.max(startMs, turn.endMs));
        }
      },
    };
  }

  #beginTurn(): { endMs: number } {
    const turn = { endMs: this.clock.monotonicMs() };
    this.#turn = turn;
    this.clock.soon(() => {
      turn.endMs = this.clock.monotonicMs();
      this.#turn = undefined;
    });
    return turn;
  }
}
