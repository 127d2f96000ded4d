import type { Clock, Timer } from "../../base/clock.js";
import type { Health } from "./node.js";

export const HEARTBEAT_TIMEOUT_MS = 10_000;
export const SWEEP_MS = 250;
/** A leader that did not run heard nobody, so no more than this of a pause is held against the nodes. */
const PAUSE_COUNTED_MAX_MS = 1000;

interface Pulse {
  health: Health;
  /** By `#listenedMs`: the last heartbeat, or when listening began. */
  sinceMs: number;
}

/** What one tenure has heard. It starts knowing nothing, and gives every node the full time-out from then. */
export class HealthBoard {
  readonly #pulses = new Map<string, Pulse>();
  #swept: { readonly atMs: number; readonly listenedMs: number };
  #timer: Timer;

  constructor(
    private readonly clock: Clock,
    private readonly stands: () => boolean,
    private readonly onChange: (name: string, health: Health) => void,
  ) {
    this.#swept = { atMs: clock.monotonicMs(), listenedMs: 0 };
    this.#timer = clock.after(SWEEP_MS, () => this.#sweep());
  }

  of(name: string): Health {
    return this.#pulses.get(name)?.health ?? "UNKNOWN";
  }

  add(name: string, health: Health): void {
    this.#pulses.set(name, { health, sinceMs: this.#listenedMs });
  }

  remove(name: string): void {
    this.#pulses.delete(name);
  }

  heard(name: string): void {
    const pulse = this.#pulses.get(name);
    if (!pulse) return;
    pulse.sinceMs = this.#listenedMs;
    this.#set(name, pulse, "HEALTHY");
  }

  stop(): void {
    this.#timer.cancel();
  }

  get #listenedMs(): number {
    return (
      this.#swept.listenedMs + Math.min(this.clock.monotonicMs() - this.#swept.atMs, PAUSE_COUNTED_MAX_MS)
    );
  }

  #sweep(): void {
    // The agents of a deposed leader have gone elsewhere, and its verdicts would be false.
    if (!this.stands()) return;
    const listenedMs = this.#listenedMs;
    this.#swept = { atMs: this.clock.monotonicMs(), listenedMs };
    this.#timer = this.clock.after(SWEEP_MS, () => this.#sweep());
    this.#pulses.forEach((pulse, name) => {
      if (listenedMs - pulse.sinceMs >= HEARTBEAT_TIMEOUT_MS) this.#set(name, pulse, "HEARTBEAT_TIMEOUT");
    });
  }

  #set(name: string, pulse: Pulse, health: Health): void {
    if (pulse.health === health) return;
    pulse.health = health;
    this.onChange(name, health);
  }
}
