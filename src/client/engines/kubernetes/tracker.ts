// Follows one Lease. A watch only says when to read again, so one that lags, breaks or is forbidden costs
// time and never correctness.

import { Backoff } from "../../../base/backoff.js";
import { AuthError } from "../../errors.js";
import { pause } from "../../runtime.js";
import { Notifier, Scope, type Signal, scoped } from "../../signals.js";
import type { Observation } from "./observations.js";
import type { Services } from "./services.js";

const POLL_WATCHED_MS = 5000;
const POLL_UNWATCHED_MS = 1000;
const PAUSE_BETWEEN_WATCHES = { firstMs: 200, maxMs: 30_000 };

export class Tracker {
  readonly #notifier = new Notifier();
  #changed = false;
  #watching: Scope | undefined;
  #watchIsOpen = false;
  #started = false;
  #last: Observation | undefined;

  /** It holds a connection until the signal aborts. */
  constructor(
    private readonly services: Services,
    private readonly name: string,
    private readonly signal: Signal,
  ) {}

  /** Reads: at once the first time, and then on a change, at the holder's lapse or at the given time. */
  async next(byMs = Infinity): Promise<Observation> {
    if (this.#started) await this.#wait(byMs);
    this.#started = true;
    const [last, told] = [this.#last, this.#changed];
    this.#changed = false;
    this.#last = undefined;
    const observation = await this.services.observations.read(this.name, this.signal);
    this.#last = observation;
    if (!told && !this.#changed && last?.record?.version !== observation.record?.version)
      this.#dropSilentWatch();
    return observation;
  }

  /** Makes the next read wait for nothing. */
  hurry(): void {
    this.#started = false;
  }

  async #wait(byMs: number): Promise<void> {
    if (!this.#watching) void this.#keepWatching();
    if (this.#changed) return;
    const { clock } = this.services;
    const dueMs = Math.min(byMs, this.#last && !this.#last.lapsed ? this.#last.lapsesAtMs : Infinity);
    const pollMs = this.#watchIsOpen ? POLL_WATCHED_MS : POLL_UNWATCHED_MS;
    await scoped([this.signal], (scope) => {
      scope.after(clock, Math.min(pollMs, dueMs - clock.monotonicMs()), () => this.#notifier.notify());
      return this.#notifier.wait(scope);
    });
  }

  /** It missed a change, so its connection is probably dead. */
  #dropSilentWatch(): void {
    if (this.#watchIsOpen) this.#watching?.abort();
  }

  async #keepWatching(): Promise<void> {
    const { clock, leases, onUnwatchable } = this.services;
    const backoff = new Backoff(PAUSE_BETWEEN_WATCHES);
    while (!this.signal.aborted) {
      const scope = new Scope(this.signal);
      const startMs = clock.monotonicMs();
      this.#watching = scope;
      scope.after(clock, POLL_WATCHED_MS, () => this.#watchIsOpen || scope.abort());
      const onActivity = (): void => {
        this.#watchIsOpen = true;
        this.#noteChange();
      };
      // Any other failure is for the reads to report.
      await leases.watch(this.name, onActivity, scope).catch((error) => {
        if (error instanceof AuthError && error.kind === "permission") onUnwatchable(error);
      });
      scope.abort();
      if (this.#watchIsOpen) this.#noteChange();
      this.#watchIsOpen = false;
      if (clock.monotonicMs() - startMs > POLL_WATCHED_MS) backoff.reset();
      await pause(this.services, backoff.next(), this.signal);
    }
  }

  #noteChange(): void {
    this.#changed = true;
    this.#notifier.notify();
  }
}
