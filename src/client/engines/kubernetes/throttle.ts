// An overloaded API server answers 429 or 5xx with a Retry-After. That holds across calls, or each new one would
// ask again at once. It holds only for the same request, so that a watch that is put off costs no renewal.
import type { Clock } from "../../../base/clock.js";
import { delay, type Signal } from "../../signals.js";
import { type Answer, errorTextOf, type Request } from "./transport.js";

const WAIT_MAX_MS = 60_000;

interface Delay {
  readonly fromMs: number;
  readonly untilMs: number;
  readonly reason: string;
}

export class Throttle {
  readonly #delays = new Map<string, Delay>();

  constructor(private readonly clock: Clock) {}

  note(request: Request, answer: Answer): void {
    const nowMs = this.clock.monotonicMs();
    for (const [key, { untilMs }] of this.#delays) if (untilMs <= nowMs) this.#delays.delete(key);
    if (answer.status < 500 && answer.status !== 429) {
      this.#delays.delete(keyOf(request));
      return;
    }
    const waitMs = Math.min(this.#askedMs(answer), WAIT_MAX_MS);
    if (waitMs > 0)
      this.#delays.set(keyOf(request), {
        fromMs: nowMs,
        untilMs: nowMs + waitMs,
        reason: errorTextOf(answer),
      });
  }

  holds(request: Request): boolean {
    return this.#leftMs(request) > 0;
  }

  /** What the server said when it put this request off, if that still holds. */
  reasonFor(request: Request): string | undefined {
    return this.holds(request) ? this.#delays.get(keyOf(request))?.reason : undefined;
  }

  /** Ends early, without an error, if the signal aborts. */
  wait(request: Request, signal: Signal): Promise<void> {
    return delay(this.clock, this.#leftMs(request), signal);
  }

  #leftMs(request: Request): number {
    const known = this.#delays.get(keyOf(request));
    if (known === undefined) return 0;
    const { dueMs = Infinity } = request;
    return Math.min(known.untilMs, dueMs > known.fromMs ? dueMs : Infinity) - this.clock.monotonicMs();
  }

  /** Seconds, or a date by the server's clock. NaN for anything else. */
  #askedMs({ retryAfter = "", date = "" }: Answer): number {
    if (/^\d+$/.test(retryAfter)) return 1000 * Number(retryAfter);
    return Date.parse(retryAfter) - (Date.parse(date) || this.clock.wallMs());
  }
}

function keyOf({ method, path }: Request): string {
  return `${method} ${path}`;
}
