import type { Clock, Timer } from "../base/clock.js";

/** The lifecycle of a member's parts. Each has the steps that it needs. */
export interface Part {
  /** Every `TICK_MS`. */
  tick?(): void;
  /** The member's state can no longer be trusted, so what clients wait for must fail. */
  withdraw?(): void;
  /** The state can be trusted again. */
  resume?(): void;
  /** The log is closed only once what this returns has settled. */
  stop?(error: unknown): void | Promise<void>;
}

/** Runs a member's steps. After an error its memory cannot be trusted, so nothing more runs. */
export class Loop {
  #steps: { turn(): void; fail(error: unknown): void } | undefined;
  #awake = false;

  constructor(private readonly clock: Clock) {}

  get running(): boolean {
    return this.#steps !== undefined;
  }

  start(turn: () => void, fail: (error: unknown) => void): void {
    this.#steps = { turn, fail };
  }

  stop(): void {
    this.#steps = undefined;
  }

  fail(error: unknown): void {
    this.#steps?.fail(error);
  }

  guard<T>(step: () => T): T | undefined {
    try {
      return this.running ? step() : undefined;
    } catch (error) {
      return void this.fail(error);
    }
  }

  /** Asks for one turn, once the input that has already arrived is handled. */
  wake(): void {
    if (this.#awake) return;
    this.#awake = true;
    this.clock.soon(() => {
      this.#awake = false;
      if (this.#steps) this.guard(this.#steps.turn);
    });
  }

  after(delayMs: number, step: () => void): Timer {
    return this.clock.after(delayMs, () => this.guard(step));
  }
}
