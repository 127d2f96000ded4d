import type { Clock, Timer } from "../../base/clock.js";
import type { Health } from "./node.js";

export const HEARTBEAT_TIMEOUT_MS = 10_000;
export const SWEEP_MS = 250;
/** A leader that did not run heard nobody, so no more than this of a pause is held against the nodes. */
const PAUSE_COUNTED_MAX_MS = 1000;
/** A process idles only when it has read all that was sent to it. With less rest than this, it is behind. */
const IDLE_MIN_SHARE = 0.05;
/** A leader that stays behind times no node out, but after this long it calls an unheard one UNKNOWN. */
export const UNHEARD_HEALTHY_MAX_MS = 30_000;

interface NodeHealth {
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
export class HealthTracker {
  readonly #nodes = new Map<string, NodeHealth>();
  #swept: Sweep;
  #timer: Timer;

  constructor(
    private readonly clock: Clock,
    private readonly isActive: () => boolean,
    private readonly onChange: (name: string, health: Health) => void,
    /** How long this process has had nothing to do, in all. */
    private readonly idleMs: () => number,
  ) {
    this.#swept = { atMs: clock.monotonicMs(), idleMs: idleMs(), listenedMs: 0 };
    this.#timer = clock.after(SWEEP_MS, () => this.#sweep());
  }

  of(name: string): Health {
    return this.#nodes.get(name)?.health ?? "UNKNOWN";
  }

  add(name: string, health: Health): void {
    this.#nodes.set(name, { health, sinceMs: this.#listenedMs, atMs: this.clock.monotonicMs() });
  }

  remove(name: string): void {
    this.#nodes.delete(name);
  }

  heard(name: string): void {
    const node = this.#nodes.get(name);
    if (!node) return;
    node.sinceMs = this.#listenedMs;
    node.atMs = this.clock.monotonicMs();
    this.#set(name, node, "HEALTHY");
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
    if (!this.isActive()) return;
    const [atMs, idleMs, last] = [this.clock.monotonicMs(), this.idleMs(), this.#swept];
    const behind = idleMs - last.idleMs < IDLE_MIN_SHARE * (atMs - last.atMs);
    const listenedMs = behind ? last.listenedMs : this.#listenedMs;
    this.#swept = { atMs, idleMs, listenedMs };
    this.#timer = this.clock.after(SWEEP_MS, () => this.#sweep());
    this.#nodes.forEach((node, name) => {
      if (listenedMs - node.sinceMs >= HEARTBEAT_TIMEOUT_MS) this.#set(name, node, "HEARTBEAT_TIMEOUT");
      else if (node.health === "HEALTHY" && atMs - node.atMs >= UNHEARD_HEALTHY_MAX_MS)
        this.#set(name, node, "UNKNOWN");
    });
  }

  #set(name: string, node: NodeHealth, health: Health): void {
    if (node.health === health) return;
    node.health = health;
    this.onChange(name, health);
  }
}
