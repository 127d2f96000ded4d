import type { Configuration } from "../protocol/generated/configuration_pb.js";
import { type Entry, EntryKind, type Position } from "../raft/durable.js";
import { leasesNamedBy } from "../state/classify.js";
import { Outcome } from "../state/consul/outcome.js";
import { type Operation, operationOf, type Result } from "../state/operation.js";
import { Refusal } from "../state/refusal.js";
import type { State } from "../state/state.js";
import { commandIn } from "./contents.js";
import type { Context } from "./context.js";
import { HaltError } from "./halt.js";
import { DigestLog } from "./integrity/digest-log.js";
import { LeaseClock } from "./leases/lease-clock.js";
import type { Proposals } from "./writes/proposals.js";
import { warningOfJump } from "./writes/revision-jump.js";

/** Applied in one turn of the loop, so that a backlog does not hold up heartbeats. */
const APPLY_MAX_BYTES = 1024 * 1024;
/** A short entry can do much. What it changes counts as so many bytes more. */
export const KEY_WEIGHT_BYTES = 256;
const LEASE_WEIGHT_BYTES = 512;

/** Feeds committed entries to the state, and tells the lease clock and the waiting clients. */
export class Applier {
  readonly leaseClock: LeaseClock;
  /** Called with the state as of a scrub's entry. */
  onScrub: ((position: Position, configurationVersion: bigint) => void) | undefined;
  onConfiguration: ((configuration: Configuration) => void) | undefined;
  onConsul: ((outcome: Outcome) => void) | undefined;
  #state: State;
  #digestLog: DigestLog;
  #sliceBytes = 0;

  constructor(
    private readonly context: Context,
    private readonly proposals: Proposals,
    state: State,
  ) {
    this.#state = state;
    this.#digestLog = new DigestLog(context.raft.log.appliedIndex, state.digest);
    this.leaseClock = new LeaseClock(context.clock, context.settings.noteRemainingAfterMs);
    this.#restartLeases();
  }

  /** Always as of the log's applied index. */
  get state(): State {
    return this.#state;
  }

  get digestLog(): DigestLog {
    return this.#digestLog;
  }

  applySlice(): void {
    const { log } = this.context.raft;
    for (this.#sliceBytes = 0; this.#sliceBytes < APPLY_MAX_BYTES && log.hasEntriesToApply; ) {
      for (const entry of log.takeEntriesToApply(1)) {
        const position = this.#state.history.log.end;
        this.#apply(entry);
        this.#digestLog.push(this.#state.digest);
        const changes = this.#state.history.log.end - position;
        this.#sliceBytes += entry.data.length + KEY_WEIGHT_BYTES * Math.max(1, changes);
      }
    }
  }

  /** Only for `SnapshotInstaller`. */
  replace(state: State, { index, term }: Position): void {
    this.#state = state;
    this.#digestLog = new DigestLog(index, state.digest);
    this.#restartLeases();
    this.proposals.skippedThrough(term);
    this.onConfiguration?.(this.context.raft.log.committedConfiguration);
  }

  #apply(entry: Entry): void {
    const { index, term, kind } = entry;
    this.proposals.reachedTerm(term);
    if (kind === EntryKind.CONFIGURATION)
      this.onConfiguration?.(this.context.raft.log.configurations.at(index));
    if (kind === EntryKind.NOOP || kind === EntryKind.CONFIGURATION) return;
    const command = commandIn(entry);
    const operation = command && operationOf(command);
    if (command === undefined || operation === undefined) {
      throw new HaltError(
        "unknown-entry",
        `log entry ${index} was written by a later release than this one (${this.context.self.version}) or is damaged, and skipping it would ` +
          "make this member differ from the others. Upgrade Tenure here, or if no member runs a later release, replace this member",
      );
    }
    const isOwn = command.origin === this.context.origin;
    const outcome = this.#execute(index, operation, isOwn);
    if (operation.case === "scrub") this.onScrub?.({ index, term }, operation.value.configurationVersion);
    const warning = operation.case === "jumpRevision" && warningOfJump(this.#state, operation.value);
    if (warning) this.context.logger.warn({}, warning);
    if (outcome instanceof Outcome) {
      this.#sliceBytes += KEY_WEIGHT_BYTES * outcome.keys.length + LEASE_WEIGHT_BYTES * outcome.timers.length;
      this.onConsul?.(outcome);
    }
    if (isOwn) this.proposals.settle(command.sequence, outcome);
  }

  #execute(index: number, operation: Operation, answered: boolean): Result | Refusal {
    try {
      const result = this.#state.apply(index, operation, answered);
      for (const id of leasesNamedBy(operation))
        this.#syncLease(id, index, operation.case === "noteRemaining");
      return result;
    } catch (error) {
      if (error instanceof Refusal) return error;
      throw error;
    }
  }

  /** Brings the clock in line with what the entry at `index` did to a lease, if anything. */
  #syncLease(id: bigint, index: number, noted: boolean): void {
    const lease = this.#state.lease(id);
    this.#sliceBytes += LEASE_WEIGHT_BYTES;
    if (lease === undefined) this.leaseClock.forget(id);
    else if (lease.renewedIndex === index) this.leaseClock.start(id, lease.ttlSeconds * 1000);
    else if (noted && lease.remainingMs > 0) this.leaseClock.limit(id, lease.remainingMs);
  }

  /** When these were last renewed is not known, so each gets all the time that it could still have. */
  #restartLeases(): void {
    this.leaseClock.clear();
    for (const { id, ttlSeconds, remainingMs } of this.#state.leases()) {
      this.leaseClock.start(id, remainingMs > 0 ? remainingMs : ttlSeconds * 1000);
    }
  }
}
