import type { Timer } from "../src/base/clock.js";
import type { Host } from "./network.js";
import type { World } from "./world.js";

/** How long TCP waits before it sends a lost packet again. */
const RETRANSMIT_MS = 200;

/** One direction of a TCP connection: late perhaps, but in order and exactly once. A cut stalls it. */
export class Pipe {
  readonly #queue: { readonly dueMs: number; readonly arrive: () => void }[] = [];
  #stalledUntilMs = 0;
  #timer: Timer | undefined;

  constructor(
    private readonly world: World,
    private readonly from: Host,
    private readonly to: Host,
  ) {}

  send(arrive: () => void): void {
    const { network, time } = this.world;
    const lostMs = network.dice.chance(network.weather.lossChance) ? RETRANSMIT_MS : 0;
    if (this.#queue.push({ dueMs: time.nowMs + network.delayMs() + lostMs, arrive }) === 1) this.#schedule();
  }

  /** Replaces any earlier stall. */
  stall(durationMs: number): void {
    this.#stalledUntilMs = this.world.time.nowMs + durationMs;
    this.#schedule();
  }

  #schedule(): void {
    const { network, time } = this.world;
    const next = this.#queue[0];
    this.#timer?.cancel();
    if (next === undefined) return;
    this.#timer = time.after(Math.max(next.dueMs, this.#stalledUntilMs) - time.nowMs, () => {
      if (!network.passes(this.from, this.to)) return network.whenMended(() => this.#schedule());
      this.#queue.shift();
      this.#schedule();
      next.arrive();
    });
  }
}
