import type { Clock, Timer } from "../src/base/clock.js";
import { Agenda, type Appointment } from "./agenda.js";

/** True time in a simulated world: a queue of callbacks, run in order, with no real waiting. */
export class VirtualTime {
  #nowMs = 0;
  #scheduled = 0;
  #pending = 0;
  readonly #agenda = new Agenda();

  get nowMs(): number {
    return this.#nowMs;
  }

  /** How many callbacks wait. A leaked timer shows here. */
  get pending(): number {
    return this.#pending;
  }

  after(delayMs: number, callback: () => void): Timer {
    const appointment = { atMs: this.#nowMs + Math.max(0, delayMs), order: this.#scheduled++, callback };
    this.#agenda.add(appointment);
    this.#pending++;
    return { cancel: () => void this.#take(appointment) };
  }

  async advance(durationMs: number): Promise<void> {
    await this.#run(() => false, durationMs);
  }

  /** Runs until the condition holds, and throws if it does not within the limit. */
  async until(condition: () => boolean, limitMs = 60_000): Promise<void> {
    if (!(await this.#run(condition, limitMs))) {
      throw new Error(`still waiting after ${limitMs} virtual ms for ${condition}`);
    }
  }

  /** Runs until the promise settles, and passes on its result. */
  async settle<T>(promise: Promise<T>, limitMs = 60_000): Promise<T> {
    let settled = false;
    const done = (): void => {
      settled = true;
    };
    promise.then(done, done);
    await this.until(() => settled, limitMs);
    return promise;
  }

  #take(appointment: Appointment): Appointment["callback"] {
    const { callback } = appointment;
    if (callback) this.#pending--;
    appointment.callback = undefined;
    return callback;
  }

  async #run(condition: () => boolean, limitMs: number): Promise<boolean> {
    const endMs = this.#nowMs + limitMs;
    // From inside a microtask, a tick runs only once every other microtask has.
    await undefined;
    for (;;) {
      await new Promise(process.nextTick);
      if (condition()) return true;
      const agenda = this.#agenda;
      while (agenda.first && !agenda.first.callback) agenda.removeFirst();
      const next = agenda.first;
      if (next === undefined || next.atMs > endMs) break;
      agenda.removeFirst();
      this.#nowMs = next.atMs;
      this.#take(next)?.();
    }
    this.#nowMs = endMs;
    return condition();
  }
}

/** Late in 2026, so that wall times look real. */
const WALL_START_MS = 1_798_000_000_000;

/**
 * One process's view of virtual time. All that happens to the process must go through it, so that
 * pausing the clock pauses the process and killing the clock kills it.
 */
export class SimulatedClock implements Clock {
  readonly #time: VirtualTime;
  readonly #rate: number;
  #wallOffsetMs = WALL_START_MS;
  #suspendedMs = 0;
  #suspendedAtMs: number | undefined;
  #paused = false;
  #killed = false;
  #backlog: (() => void)[] = [];

  /** At a `rate` of 1.01 this clock counts 101 ms for every true 100. */
  constructor(time: VirtualTime, rate = 1) {
    this.#time = time;
    this.#rate = rate;
  }

  get running(): boolean {
    return !this.#paused && !this.#killed;
  }

  get suspended(): boolean {
    return this.#suspendedAtMs !== undefined;
  }

  monotonicMs(): number {
    return ((this.#suspendedAtMs ?? this.#time.nowMs) - this.#suspendedMs) * this.#rate;
  }

  wallMs(): number {
    return Math.floor(this.#wallOffsetMs + this.#time.nowMs * this.#rate);
  }

  after(delayMs: number, callback: () => void): Timer {
    // Like Node's, a timer takes at least a millisecond.
    const dueMs = this.monotonicMs() + Math.max(1, Math.ceil(delayMs));
    let cancelled = false;
    let timer: Timer;
    const fire = (): void => {
      if (cancelled) return;
      // A suspension since the timer was set has put it off.
      if (this.monotonicMs() < dueMs - 0.001) arm();
      else callback();
    };
    const arm = (): void => {
      timer = this.#time.after((dueMs - this.monotonicMs()) / this.#rate, () => this.deliver(fire));
    };
    arm();
    return {
      cancel() {
        cancelled = true;
        timer.cancel();
      },
    };
  }

  soon(callback: () => void): void {
    this.#time.after(0, () => this.deliver(callback));
  }

  /** Runs the callback in this process: now, when it wakes, or never if it is dead. */
  deliver(callback: () => void): void {
    if (this.#killed) return;
    if (this.#paused || this.#backlog.length > 0) this.#backlog.push(callback);
    else callback();
  }

  jumpWall(byMs: number): void {
    this.#wallOffsetMs += byMs;
  }

  /** As SIGSTOP or a blocked event loop: nothing runs, and both clocks go on. */
  pause(): void {
    this.#paused = true;
  }

  /** As a closed laptop: nothing runs, and the monotonic clock stops too. */
  suspend(): void {
    this.pause();
    this.#suspendedAtMs ??= this.#time.nowMs;
  }

  resume(): void {
    if (!this.#paused) return;
    this.#paused = false;
    this.#suspendedMs += this.#time.nowMs - (this.#suspendedAtMs ?? this.#time.nowMs);
    this.#suspendedAtMs = undefined;
    this.#time.after(0, () => this.#catchUp());
  }

  kill(): void {
    this.#killed = true;
    this.#backlog = [];
  }

  /** One callback a step, so that promises settle between them as they would in a real process. */
  #catchUp(): void {
    if (!this.running) return;
    const callback = this.#backlog.shift();
    if (this.#backlog.length > 0) this.#time.after(0, () => this.#catchUp());
    callback?.();
  }
}
