// Waits for a lock, runs a command under it and lets go: once, or until the command ends by itself.
import { sleep, systemClock } from "../../base/clock.js";
import { formatDuration } from "../../base/duration.js";
import { messageOf } from "../../base/errors.js";
import type { CandidateOptions, Client, Holder, Tenure } from "../../client/api.js";
import { connect } from "../../client/connect.js";
import { CandidacyEndedError, RequestError, UnavailableError } from "../../client/errors.js";
import { scoped } from "../../client/signals.js";
import type { Access } from "../../protocol/access.js";
import { ETCD_ERRORS } from "../../protocol/etcd-errors.js";
import { exitCodeFor } from "./prepared-command.js";
import { RunError } from "./run-error.js";
import { checkRunnable } from "./runnable.js";
import { SignalRelay } from "./signal-relay.js";
import { type Job, type Outcome, Supervisor } from "./supervisor.js";

export interface Plan extends Job {
  readonly endpoints: string;
  readonly access: Access;
  readonly name: string;
  readonly id: string | undefined;
  readonly value: string | undefined;
  /** Whether to campaign again after a lost tenure, and through an outage. */
  readonly again: boolean;
  /** 0 does not queue at all. Default: no limit. */
  readonly waitLimitMs: number | undefined;
}

export type Progress =
  | { readonly event: "waiting"; readonly holder: Holder }
  | { readonly event: "retrying"; readonly reason: string }
  | { readonly event: "won"; readonly id: string; readonly token: bigint; readonly pid: number }
  | { readonly event: "stuck"; readonly group: number; readonly pids: readonly number[] }
  | { readonly event: "lost"; readonly token: bigint; readonly reason: string }
  | { readonly event: "finished"; readonly token: bigint; readonly exitCode: number };

/** Keeps a fault that repeats at once from becoming a busy loop. */
const RETRY_PAUSE_MS = 500;
const CONNECT_LIMIT_MS = { min: 1000, max: 10_000 };

/** Resolves to the exit code to pass on. It takes over the process's signals. */
export async function runUnderLock(plan: Plan, tell: (progress: Progress) => void): Promise<number> {
  checkRunnable(plan.command[0] ?? "");
  const relay = new SignalRelay();
  const { min, max } = CONNECT_LIMIT_MS;
  const timeout = Math.min(max, Math.max(min, plan.waitLimitMs || max));
  let client: Client | undefined;
  try {
    client = await connect(plan.endpoints, { ...plan.access, timeout, signal: relay.stopping });
    return await new Contender(client, plan, relay, tell).run();
  } catch (error) {
    if (relay.stoppedBy && error === relay.stopping.reason) return exitCodeFor(relay.stoppedBy);
    throw error;
  } finally {
    await client?.close();
  }
}

class Contender {
  constructor(
    private readonly client: Client,
    private readonly plan: Plan,
    private readonly relay: SignalRelay,
    private readonly tell: (progress: Progress) => void,
  ) {}

  async run(): Promise<number> {
    const { name, id, value, ttlMs: ttl, replaceStale, again, waitLimitMs } = this.plan;
    let options: CandidateOptions = { id, value, ttl, replaceStale };
    for (;;) {
      const tenure = await (waitLimitMs === 0 ? this.#take(options) : this.#wait(options));
      const { token } = tenure;
      const { exitCode, interruption: reason } = await this.#supervise(tenure);
      if (reason === undefined) this.tell({ event: "finished", token, exitCode });
      else if (again) this.tell({ event: "lost", token, reason });
      await tenure.release();
      if (reason === undefined) return exitCode;
      if (!again)
        throw new RunError("lost", `lost ${name} (token ${token}) before the command finished: ${reason}`);
      // Only a predecessor's key is known to be stale. A later namesake may be alive.
      options = { id: tenure.id, value, ttl };
      await sleep(systemClock, RETRY_PAUSE_MS, this.relay.stopping);
    }
  }

  async #supervise(tenure: Tenure): Promise<Outcome> {
    this.tell({ event: "won", id: tenure.id, token: tenure.token, pid: process.pid });
    const onStuck = (group: number, pids: number[]): void => this.tell({ event: "stuck", group, pids });
    const supervisor = await Supervisor.start(tenure, this.plan, onStuck);
    this.relay.attach(supervisor);
    return supervisor.finished.finally(() => this.relay.attach(undefined));
  }

  async #take(options: CandidateOptions): Promise<Tenure> {
    const { name } = this.plan;
    const signal = this.relay.stopping;
    const tenure = await this.client.tryLock(name, { ...options, signal });
    if (tenure) return tenure;
    const holder = await this.client.election(name).leader({ signal });
    const who = holder ? `${holder.id} (token ${holder.token})` : "another contender";
    throw new RunError("busy", `${name} is held by ${who}, so the command was not run`);
  }

  #wait(options: CandidateOptions): Promise<Tenure> {
    const { name, waitLimitMs } = this.plan;
    return scoped([this.relay.stopping], (scope) => {
      if (waitLimitMs !== undefined) {
        const message = `did not get ${name} within ${formatDuration(waitLimitMs)}, so the command was not run`;
        scope.after(systemClock, waitLimitMs, () => scope.abort(new RunError("busy", message)));
      }
      return this.#queue(options, scope.signal);
    });
  }

  /** Queues again if it loses its place, since nothing has run yet. An outage is told of once. */
  async #queue(options: CandidateOptions, signal: AbortSignal): Promise<Tenure> {
    const onWait = (holder: Holder): void => this.tell({ event: "waiting", holder });
    for (let wasOutage = false; ; await sleep(systemClock, RETRY_PAUSE_MS, signal)) {
      try {
        return await this.client.lock(this.plan.name, { ...options, signal, onWait });
      } catch (error) {
        // A full store refuses new leases until someone frees space, which is an outage like any other.
        const isFull = error instanceof RequestError && messageOf(error.cause) === ETCD_ERRORS.noSpace[1];
        const isOutage = this.plan.again && (error instanceof UnavailableError || isFull);
        if (!isOutage && !(error instanceof CandidacyEndedError)) throw error;
        if (!(isOutage && wasOutage)) this.tell({ event: "retrying", reason: messageOf(error) });
        wasOutage = isOutage;
        options = { ...options, replaceStale: false };
      }
    }
  }
}
