import type { Clock, Timer } from "../base/clock.js";
import type { Scope } from "./signals.js";

/** A turn of the event loop. `endMs` is its start until it is over. */
interface Turn {
  endMs: number;
}

/**
 * Times a client's requests. A write that times out on its way has an unknown outcome, so time that the
 * client itself takes is not counted: neither the rest of the turn that made a request, nor a wait for a place.
 */
export class Timeouts {
  /** When a server last answered any request. */
  answeredMs = Number.NEGATIVE_INFINITY;
  #turn: Turn | undefined;

  constructor(
    readonly clock: Clock,
    readonly timeoutMs: number,
  ) {}

  answered(): void {
    this.answeredMs = this.clock.monotonicMs();
  }

  /** Aborts the scope with that error when the time is up. */
  start(scope: Scope, error: () => Error): Timeout {
    return new Timeout(this, this.#turn ?? this.#beginTurn(), scope, error);
  }

  #beginTurn(): Turn {
    const turn = { endMs: this.clock.monotonicMs() };
    this.#turn = turn;
    this.clock.soon(() => {
      turn.endMs = this.clock.monotonicMs();
      this.#turn = undefined;
    });
    return turn;
  }
}

/** The time-out of one request. */
export class Timeout {
  #excludedMs = 0;
  #waiting = false;
  #timer: Timer;

  constructor(
    private readonly all: Timeouts,
    private readonly turn: Turn,
    private readonly scope: Scope,
    private readonly error: () => Error,
  ) {
    this.#timer = this.#checkAfter(all.timeoutMs);
    scope.onAbort(() => this.#timer.cancel());
  }

  /** Leaves a wait behind the client's other requests out of the count, for as long as servers answer those. */
  async excluding(wait: Promise<void>): Promise<void> {
    const { clock } = this.all;
    const startMs = clock.monotonicMs();
    this.#waiting = true;
    try {
      await wait;
    } finally {
      this.#waiting = false;
      this.#excludedMs += Math.max(0, clock.monotonicMs() - Math.max(startMs, this.turn.endMs));
    }
  }

  #checkAfter(delayMs: number): Timer {
    const { clock } = this.all;
    // An answer that came while the process was busy is read first.
    return clock.after(delayMs, () => clock.soon(() => this.#check()));
  }

  #check(): void {
    if (this.scope.aborted) return;
    const { clock, timeoutMs, answeredMs } = this.all;
    const sinceMs = Math.max(this.turn.endMs + this.#excludedMs, this.#waiting ? answeredMs : -Infinity);
    const leftMs = sinceMs + timeoutMs - clock.monotonicMs();
    if (leftMs >= 1) this.#timer = this.#checkAfter(leftMs);
    else this.scope.abort(this.error());
  }
}
