import { assert, unreachable } from "../../base/assert.js";
import { type Change, type Step, Verb } from "../../protocol/generated/consul_pb.js";
import type { Digest } from "../digest.js";
import { toText } from "../text.js";
import { feedOutcome } from "./hashes.js";
import { Outcome } from "./outcome.js";
import { SessionChanges } from "./sessions.js";
import { runSteps, writes } from "./steps.js";
import { Tables } from "./tables.js";

/** A release writes its value. In a full store it may add about what the lock itself took. */
const RELEASE_GROWTH_MAX_BYTES = 256;

/** Whether this release knows what the change does. */
export function isKnown({ change }: Change): boolean {
  if (change.case !== "transaction") return change.case !== undefined;
  return change.value.steps.every(({ verb }) => verb in Verb);
}

/** A full store must still take a release, a delete and a renewal. */
export function mayAdd({ change }: Change, { pairs }: Tables): boolean {
  if (change.case !== "transaction") return change.case === "createSession";
  return change.value.steps.some(({ verb, key, value }) =>
    verb === Verb.UNLOCK
      ? value.length > (pairs.get(toText(key))?.value.length ?? 0) + RELEASE_GROWTH_MAX_BYTES
      : verb === Verb.SET || verb === Verb.CAS || verb === Verb.LOCK,
  );
}

/** The part of the state that Consul's API shows. No request of etcd's API can name any of it. */
export class Consul {
  #tables: Tables;

  constructor(tables = new Tables()) {
    this.#tables = tables;
  }

  /** To read. A transaction may replace them, so do not keep them. */
  get tables(): Tables {
    return this.#tables;
  }

  apply(logIndex: number, { change }: Change, digest: Digest): Outcome {
    const outcome = new Outcome();
    if (change.case === "transaction") this.#transact(change.value.steps, outcome);
    else changeSessions(new SessionChanges(this.#tables, logIndex, outcome), change);
    const tables = this.#tables;
    if (outcome.keys.length + outcome.sessions.length > 0) tables.index++;
    if (outcome.sessions.length > 0) tables.sessionsIndex = tables.index;
    feedOutcome(tables, outcome, digest);
    return outcome;
  }

  read(steps: readonly Step[]): Outcome {
    assert(!steps.some(writes), "a transaction that writes goes through the log");
    const outcome = new Outcome();
    runSteps(this.#tables, steps, outcome);
    return outcome;
  }

  /** Consul's clients take their fencing tokens from the index, so it jumps with the revision. */
  jump(index: number): void {
    this.#tables.index = Math.max(this.#tables.index, index);
  }

  /** After a restore. Every timer gets its whole time, as it may have been started again since. */
  beginAt(revision: number): void {
    const tables = this.#tables;
    tables.index = tables.sessionsIndex = tables.restoredIndex = Math.max(tables.index, revision);
    for (const timer of tables.timers.valuesUnder())
      tables.timers.set(timer.id, { ...timer, remainingMs: 0 });
  }

  #transact(steps: readonly Step[], outcome: Outcome): void {
    // A lone step that fails has changed nothing, so it needs no copy.
    const draft = steps.length > 1 ? this.#tables.clone() : this.#tables;
    runSteps(draft, steps, outcome);
    if (outcome.failures.length === 0) this.#tables = draft;
    else outcome.keys.length = 0;
  }
}

function changeSessions(
  sessions: SessionChanges,
  { case: kind, value }: Exclude<Change["change"], { case: "transaction" }>,
): void {
  assert(kind !== undefined, "only a known change is applied");
  if (kind === "createSession") sessions.create(value);
  else if (kind === "destroySession") sessions.end(value);
  else if (kind === "renewSession") sessions.renew(value);
  else if (kind === "verdicts") sessions.judge(value);
  else unreachable(kind);
}
