import type { Clock, Timer } from "../../../base/clock.js";

/** A link that has a request and serves none for this long is under suspicion. The request is not given up. */
const SILENCE_MAX_MS = 500;

/** Notices a link's silence, with one timer for all its requests. */
export class SilenceDetector {
  #requests = 0;
  #sinceMs = 0;
  #timer: Timer | undefined;

  constructor(
    private readonly clock: Clock,
    private readonly onSilence: () => void,
  ) {}

  begin(): void {
    if (this.#requests++ > 0) return;
    this.#sinceMs = this.clock.monotonicMs();
    this.#look();
  }

  end(served: boolean): void {
    if (--this.#requests === 0) this.#timer?.cancel();
    else if (served) this.#sinceMs = this.clock.monotonicMs();
  }

  #look(): void {
    const sinceMs = this.#sinceMs;
    this.#timer = this.clock.after(Math.max(0, sinceMs + SILENCE_MAX_MS - this.clock.monotonicMs()), () => {
      const silent = sinceMs === this.#sinceMs;
      if (silent) this.#sinceMs = this.clock.monotonicMs();
      this.#look();
      if (silent) this.onSilence();
    });
  }
}
