import { type Clock, sleep } from "../../base/clock.js";
import { messageOf } from "../../base/errors.js";
import { ClosedError, type Election, type Holder, type Tenure } from "../../client/index.js";
import type { Leader } from "../api.js";
import { Condition } from "../condition.js";
import { QUIET_MAX_MS } from "../http/streams.js";
import type { Log } from "../log.js";

const OBSERVE_AGAIN_MS = 250;

/** Whether work may still be taken on. `held` alone stays true while a resigned tenure cleans up. */
export function isActive(tenure: Tenure): boolean {
  return !tenure.signal.aborted && tenure.held;
}

export function leaderJson(leader: Leader | undefined): object | null {
  return leader ? { ...leader, token: String(leader.token) } : null;
}

/** One copy's knowledge of who leads. It deals in tenures, so the same copy winning twice is a change. */
export class Leadership {
  /** Rings when a request that found no leader should look again. */
  readonly changed: Condition;
  #own: Tenure | undefined;
  #observed: Holder | undefined;
  #announced: bigint | undefined;

  constructor(
    private readonly clock: Clock,
    private readonly log: Log,
    private readonly self: { readonly id: string; readonly address: string },
    private readonly onChange: (leader: Leader | undefined) => void,
  ) {
    this.changed = new Condition(clock);
  }

  get leads(): boolean {
    return this.#own !== undefined && isActive(this.#own);
  }

  get leader(): Leader | undefined {
    const holder = this.leads ? this.#own : this.#other;
    return holder && { id: holder.id, address: holder.value, token: holder.token };
  }

  /** Why there is no leader. */
  get vacancy(): string {
    const left = this.#observed;
    return left && !this.#other
      ? `tenure ${left.token} has this copy's id or address but is not its own; if no other copy shares them, it will run out`
      : "no leader is known: an election is under way, or this copy cannot reach the store";
  }

  won(tenure: Tenure): void {
    this.#own = tenure;
    tenure.defer(() => {
      if (this.#own === tenure) this.#own = undefined;
      this.#announce();
    });
    this.#announce();
  }

  async observe(election: Election, stop: AbortSignal): Promise<void> {
    while (!stop.aborted) {
      const round = new AbortController();
      const end = (): void => round.abort();
      // A copy that is cut off forgets, rather than name a leader that may be long gone.
      const onStale = (error: unknown): void => {
        this.log.warn("observe", `cannot tell who leads: ${messageOf(error)}`);
        end();
      };
      stop.addEventListener("abort", end);
      try {
        for await (const holder of election.observe({ vacancies: true, signal: round.signal, onStale })) {
          this.#observed = holder;
          this.#announce();
        }
      } catch (error) {
        if (!(error instanceof ClosedError)) onStale(error);
      }
      stop.removeEventListener("abort", end);
      this.#observed = undefined;
      this.#announce();
      await sleep(this.clock, OBSERVE_AGAIN_MS, stop).catch(() => {});
    }
  }

  /** The present leader, then each change, and the same again whenever it has been quiet. */
  async *lines(signal: AbortSignal): AsyncGenerator<object> {
    while (!signal.aborted) {
      const { leader } = this;
      const dueMs = this.clock.monotonicMs() + QUIET_MAX_MS;
      yield { leader: leaderJson(leader) };
      while (!signal.aborted && this.leader?.token === leader?.token && this.clock.monotonicMs() < dueMs) {
        await this.changed.wait(dueMs - this.clock.monotonicMs(), signal);
      }
    }
  }

  /** A holder with this copy's id or address is this copy, or what is left of its earlier self. */
  get #other(): Holder | undefined {
    const holder = this.#observed;
    return holder?.id === this.self.id || holder?.value === this.self.address ? undefined : holder;
  }

  #announce(): void {
    const { leader } = this;
    if (leader?.token === this.#announced) return;
    this.#announced = leader?.token;
    if (leader)
      this.log.info({ leader: leaderJson(leader) }, `${leader.id} leads, with token ${leader.token}`);
    this.onChange(leader);
    this.changed.notifyAll();
  }
}
