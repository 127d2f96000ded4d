import type { Clock, Timer } from "../base/clock.js";

/** Runs a member's steps. After an error its memory cannot be trusted, so nothing more runs. */
export class Loop {
  running = true;
  readonly #clock: Clock;
  readonly #turn: () => void;
  readonly #fail: (error: unknown) => void;
  #awake = false;

  constructor(clock: Clock, turn: () => void, fail: (error: unknown) => void) {
    this.#clock = clock;
    this.#turn = turn;
    this.#fail = fail;
  }

  guard<T>(step: () => T): T | undefined {
    try {
      return this.running ? step() : undefined;
    } catch (error) {
      return void this.#fail(error);
    }
  }

  /** Asks for one turn, once the input that has already arrived is handled. */
  wake(): void {
    if (this.#awake) return;
    this.#awake = true;
    this.#clock.soon(() => {
      this.#awake = false;
      this.guard(this.#turn);
    });
  }

  after(delayMs: number, step: () => void): Timer {
    return this.#clock.after(delayMs, () => this.guard(step));
  }
}
