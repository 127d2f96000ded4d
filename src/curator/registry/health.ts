import type { Clock, Timer } from "../../base/clock.js";
import type { Health } from "./node.js";

export const HEARTBEAT_TIMEOUT_MS = 10_000;
export const SWEEP_MS = 250;
/** A leader that did not run heard nobody, so no more than this of a pause is held against the nodes. */
const PAUSE_COUNTED_MAX_MS = 1000;
/** A process idles only when it has read all that was sent to it. With less rest than this, it is behind. */
const IDLE_MIN_SHARE = 0.05;
/** A leader that stays behind blames nobody, but nor does it vouch for ever for those it has not heard. */
export const VOUCH_MAX_MS = 30_000;

interface Pulse {
  health: Health;
  /** By `listenedMs`: the last heartbeat, or when listening began. */
  sinceMs: number;
  /** The same by the clock. */
  atMs: number;
}

interface Sweep {
  readonly atMs: number;
  readonly idleMs: number;
  /** How long the leader has been able to hear, in all. */
  readonly listenedMs: number;
}

/** What one tenure has heard. It starts knowing nothing, and gives every node the full time-out from then. */
export class HealthBoard {
  readonly #pulses = new Map<string, Pulse>();
  #swept: Sweep;
  #timer: Timer;

  constructor(
    private readonly clock: Clock,
    private readonly stands: () => boolean,
    private readonly onChange: (name: string, health: Health) => void,
    /** How long this process has had nothing to do, in all. */
    private readonly idleMs: () => number,
  ) {
    this.#swept = { atMs: clock.monotonicMs(), idleMs: idleMs(), listenedMs: 0 };
    this.#timer = clock.after(SWEEP_MS, () => this.#sweep());
  }

  of(name: string): Health {
    return this.#pulses.get(name)?.health ?? "UNKNOWN";
  }

  add(name: string, health: Health): void {
    this.#pulses.set(name, { health, sinceMs: this.#listenedMs, atMs: this.clock.monotonicMs() });
  }

  remove(name: string): void {
    this.#pulses.delete(name);
  }

  heard(name: string): void {
    const pulse = this.#pulses.get(name);
    if (!pulse) return;
    pulse.sinceMs = this.#listenedMs;
    pulse.atMs = this.clock.monotonicMs();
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
    const [atMs, idleMs, last] = [this.clock.monotonicMs(), this.idleMs(), this.#swept];
    const behind = idleMs - last.idleMs < IDLE_MIN_SHARE * (atMs - last.atMs);
    const listenedMs = behind ? last.listenedMs : this.#listenedMs;
    this.#swept = { atMs, idleMs, listenedMs };
    this.#timer = this.clock.after(SWEEP_MS, () => this.#sweep());
    this.#pulses.forEach((pulse, name) => {
      if (listenedMs - pulse.sinceMs >= HEARTBEAT_TIMEOUT_MS) this.#set(name, pulse, "HEARTBEAT_TIMEOUT");
      else if (pulse.health === "HEALTHY" && atMs - pulse.atMs >= VOUCH_MAX_MS)
        this.#set(name, pulse, "UNKNOWN");
    });
  }

  #set(name: string, pulse: Pulse, health: Health): void {
    if (pulse.health === health) return;
    pulse.health = health;
    this.onChange(name, health);
  }
}
