import { unreachable } from "../../base/assert.js";
import type { Clock } from "../../base/clock.js";
import { formatDuration } from "../../base/duration.js";
import { messageOf } from "../../base/errors.js";
import type { Tenure } from "../../client/api.js";
import { onAbort } from "../../client/signals.js";
import { Alarm, deadlineOf, type Margins, machineClock, marginsFor } from "./deadline.js";
import { ProcessGroup } from "./group.js";
import { Guard, type GuardReport } from "./guard.js";
import { type PreparedCommand, prepareCommand } from "./prepared-command.js";
import { RunError } from "./run-error.js";

export interface Job {
  readonly command: readonly string[];
  readonly ttlMs: number;
  /** How long the command has between being asked to stop and SIGKILL, if the lease allows. */
  readonly graceMs: number;
  /** Whether a restart takes the lock over without waiting for the lease. */
  readonly replaceStale: boolean;
}

/** Told once of processes that outlive SIGKILL. */
type OnStuck = (group: number, pids: number[]) => void;

export interface Outcome {
  readonly exitCode: number;
  /** Why the command was cut short or never started, unless that was at its user's request. */
  readonly interruption: string | undefined;
}

/** Once the tenure has ended, a successor may be starting already. */
const LOST_GRACE_MS = 250;
const GUARD_START_LIMIT_MS = 30_000;
const SURVIVOR_NOTICE_MS = 2000;

/** Runs a command once under one tenure. It does not release the tenure: `finished` says when that is safe. */
export class Supervisor {
  /** Settles only when nothing in the command's process group can run any more. */
  readonly finished: Promise<Outcome>;
  readonly #clock: Clock = machineClock;
  readonly #tenure: Tenure;
  readonly #job: Job;
  readonly #prepared: PreparedCommand;
  readonly #margins: Margins;
  readonly #group: ProcessGroup;
  readonly #guard: Guard;
  /** Follows the deadlines that the guard has confirmed, so it also rings if the guard is frozen. */
  readonly #alarm: Alarm;
  #stage: "starting" | "arming" | "running" | "exited" = "starting";
  #stopping = false;
  #terminated = false;
  #interruption: string | undefined;
  #failure: RunError | undefined;

  static async start(tenure: Tenure, job: Job, onStuck: OnStuck): Promise<Supervisor> {
    return new Supervisor(tenure, job, await prepareCommand(job.command), onStuck);
  }

  private constructor(tenure: Tenure, job: Job, prepared: PreparedCommand, onStuck: OnStuck) {
    this.#tenure = tenure;
    this.#job = job;
    this.#prepared = prepared;
    this.#margins = marginsFor(job.ttlMs, job.graceMs);
    // If this process dies and its successor will not wait, the command cannot be given any time.
    const orphanGraceMs = job.replaceStale ? 0 : job.graceMs;
    this.#guard = new Guard(prepared, this.#margins, orphanGraceMs, (report) => this.#onReport(report));
    this.#group = new ProcessGroup(this.#clock, prepared.ids, prepared.anchorSocket);
    this.#alarm = new Alarm(this.#clock, this.#margins.killMs, () => this.#onAlarm());
    void this.#guard.ended.then((how) => this.#onGuardLost(`died (${how})`));
    onAbort(tenure.signal, () => this.#onTenureEnded());
    this.finished = this.#finish(onStuck);
  }

  /** Sends a signal to the command alone, and says whether there was one. */
  forward(signal: NodeJS.Signals): boolean {
    if (this.#stage !== "running") return false;
    this.#group.signalLeader(signal);
    return true;
  }

  /** Stops the group while `freeze` blocks this process. The guard's deadline runs on meanwhile. */
  suspend(freeze: () => void): void {
    this.#group.suspend(() => {
      freeze();
      if (this.#tenure.held) this.#group.signal("SIGCONT");
    });
  }

  /** Sends a signal to the whole group, and SIGKILL after the grace period. */
  stop(signal: NodeJS.Signals, graceMs = this.#job.graceMs): void {
    // Many programs take a second SIGTERM as an order to skip their cleanup.
    if (signal !== "SIGTERM" || !this.#terminated) this.#group.signal(signal);
    this.#terminated ||= signal === "SIGTERM";
    this.#stopping = true;
    this.#group.killAfter(graceMs);
  }

  #onReport(report: GuardReport): void {
    switch (report.kind) {
      case "ready": {
        if (this.#stage !== "starting") return;
        this.#stage = "arming";
        const extend = (): void => this.#guard.extend(deadlineOf(this.#clock, this.#tenure));
        this.#tenure.onRenew(extend);
        this.#alarm.set(deadlineOf(this.#clock, this.#tenure));
        extend();
        return;
      }
      case "armed":
        this.#alarm.set(report.deadline);
        if (this.#stage !== "arming" || this.#stopping || !this.#tenure.held) return;
        this.#stage = "running";
        this.#prepared.start(this.#tenure.token);
        return;
      case "interrupting":
        this.#stopping = this.#terminated = true;
        this.#interruption ??= this.#lapse();
        return;
      default:
        unreachable(report);
    }
  }

  #lapse(): string {
    const ttl = formatDuration(this.#job.ttlMs);
    return `its ${ttl} lease was not renewed in time: the server did not answer, or this process was paused`;
  }

  #onAlarm(): void {
    if (this.#tenure.remainingMs > this.#margins.terminateMs) this.#onGuardLost("stopped answering");
    else this.#kill(this.#lapse());
  }

  #onGuardLost(how: string): void {
    if (this.#stage === "starting") {
      this.#failure ??= new RunError("no-process", `the guard process ${how} before the command could start`);
    }
    this.#kill(`its guard process ${how}`);
  }

  #onTenureEnded(): void {
    // After a freeze, first hear whether the command had finished by itself.
    this.#clock.soon(() => {
      if (this.#stage !== "exited") this.#interruption ??= messageOf(this.#tenure.signal.reason);
      this.stop("SIGTERM", Math.min(LOST_GRACE_MS, this.#job.graceMs));
    });
  }

  #kill(interruption: string): void {
    if (this.#stage !== "exited") this.#interruption ??= interruption;
    this.#stopping = true;
    this.#group.signal("SIGKILL");
  }

  async #finish(onStuck: OnStuck): Promise<Outcome> {
    const startLimit = this.#clock.after(GUARD_START_LIMIT_MS, () => {
      if (this.#stage === "starting")
        this.#onGuardLost(`was silent for ${formatDuration(GUARD_START_LIMIT_MS)}`);
    });
    const exited = this.#prepared.exitCode.then(() => {
      this.#stage = "exited";
      // For whatever it has left behind.
      this.stop("SIGTERM");
    });
    await Promise.race([exited, this.#group.killed]);
    startLimit.cancel();
    await this.#awaitDeath(onStuck);
    const exitCode = await this.#prepared.exitCode;
    this.#alarm.cancel();
    await this.#guard.dismiss();
    this.#prepared.anchorSocket.destroy();
    if (this.#failure) throw this.#failure;
    return { exitCode, interruption: this.#interruption };
  }

  /** Has no limit, on purpose: the lease is renewed for as long as any process outlives SIGKILL. */
  async #awaitDeath(onStuck: OnStuck): Promise<void> {
    const gone = this.#group.gone();
    await this.#group.killed;
    const timer = this.#clock.after(SURVIVOR_NOTICE_MS, async () => {
      const survivors = await this.#group.survivors();
      if (survivors?.length !== 0) onStuck(this.#prepared.ids.group, survivors ?? []);
    });
    await gone;
    timer.cancel();
  }
}
