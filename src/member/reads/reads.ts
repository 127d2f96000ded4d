import { mark } from "../../base/coverage.js";
import { type Deferred, deferred } from "../../base/deferred.js";
import { NOBODY } from "../../raft/message.js";
import { TICK_MS } from "../../raft/timing.js";
import type { Context } from "../context.js";
import { REQUEST_TIMEOUT_MS, RESEND_AFTER_MS } from "../settings.js";
import { type OutOfService, Unavailable } from "../unavailable.js";

/** Questions that a leader holds while it waits for a quorum. More are dropped, and asked again. */
const QUESTIONS_MAX = 10_000;

/** The reads that arrived between two questions. */
interface Batch extends Deferred<void> {
  /** The first question asked after they arrived. The answer to it, or to any later one, covers them. */
  readonly sequence: bigint;
  readonly deadlineMs: number;
  index?: number;
}

interface Question {
  readonly from: bigint;
  readonly origin: bigint;
  readonly sequence: bigint;
  readonly term: number;
  readonly round: number;
}

/**
 * Linearizable reads, by Raft's ReadIndex. The member asks the leader for its commit index, the leader confirms with a
 * quorum that it still leads, and the reads go ahead once that index is applied. No clock is trusted.
 */
export class Reads {
  /** Whether the state has been shown to be up to date at any time since the start. */
  everConfirmed = false;
  /** Oldest first. */
  readonly #batches: Batch[] = [];
  #asked = { sequence: 0n, term: 0, atMs: 0, answered: true };
  readonly #questions: Question[] = [];

  constructor(private readonly context: Context) {}

  confirm(): Promise<void> {
    const sequence = this.#asked.sequence + 1n;
    const nowMs = this.context.clock.monotonicMs();
    let batch = this.#batches.at(-1);
    // While there is no leader to ask, a late arrival must not inherit an early deadline.
    if (batch?.sequence !== sequence || batch.deadlineMs - nowMs < REQUEST_TIMEOUT_MS - RESEND_AFTER_MS) {
      batch = { ...deferred(), sequence, deadlineMs: nowMs + REQUEST_TIMEOUT_MS };
      this.#batches.push(batch);
      this.context.wake();
    }
    return batch.promise;
  }

  /** Asks the leader, if a batch is new or its question may be lost. A repeat is a new question. */
  ask(): void {
    const { raft, clock, id, origin, send } = this.context;
    const newest = this.#batches.at(-1);
    if (newest === undefined || newest.index !== undefined || raft.leader === NOBODY) return;
    const atMs = clock.monotonicMs();
    const asked = this.#asked;
    const isRepeat = newest.sequence <= asked.sequence;
    // New reads wait a little for the open question's answer, so that many share the next round.
    const patienceMs = isRepeat ? RESEND_AFTER_MS + raft.distanceMs : asked.answered ? 0 : TICK_MS;
    if (asked.term === raft.term && atMs - asked.atMs < patienceMs) return;
    if (isRepeat) mark("reads: asked again");
    const sequence = asked.sequence + 1n;
    this.#asked = { sequence, term: raft.term, atMs, answered: false };
    if (raft.leadership) this.questioned(id, origin, sequence);
    else send(raft.leader, { case: "readRequest", value: { origin, sequence } });
  }

  questioned(from: bigint, origin: bigint, sequence: bigint): void {
    const leader = this.context.raft.leadership;
    if (leader === undefined || this.#questions.length >= QUESTIONS_MAX) return;
    this.#questions.push({ from, origin, sequence, term: leader.term, round: leader.requestRound() });
  }

  /** Answers the questions whose round a quorum has confirmed. */
  answer(): void {
    const { raft, id, send } = this.context;
    const leader = raft.leadership;
    for (let question = this.#questions[0]; question; question = this.#questions[0]) {
      const { from, origin, sequence, term, round } = question;
      if (term === leader?.term && round > leader.confirmedRound) return;
      this.#questions.shift();
      const index = raft.log.commitIndex;
      if (term !== leader?.term) mark("reads: leadership not confirmed");
      else if (from === id) this.answered(origin, sequence, index);
      else {
        leader.awaitedBy(from, index);
        send(from, { case: "readReply", value: { origin, sequence, index: BigInt(index) } });
      }
    }
  }

  answered(origin: bigint, sequence: bigint, index: number): void {
    if (origin !== this.context.origin) return;
    if (sequence === this.#asked.sequence) this.#asked.answered = true;
    for (const batch of this.#batches) if (batch.sequence <= sequence) batch.index ??= index;
  }

  /** Lets go the reads whose index has been applied. */
  release(): void {
    const { appliedIndex } = this.context.raft.log;
    while ((this.#batches[0]?.index ?? Number.POSITIVE_INFINITY) <= appliedIndex) {
      this.everConfirmed = true;
      this.#batches.shift()?.resolve();
    }
  }

  tick(): void {
    const { clock, raft } = this.context;
    while ((this.#batches[0]?.deadlineMs ?? Number.POSITIVE_INFINITY) <= clock.monotonicMs()) {
      this.#batches.shift()?.reject(new Unavailable(raft.leader === NOBODY ? "no-leader" : "timeout"));
    }
  }

  withdraw(): void {
    this.#fail("withdrawn");
  }

  stop(): void {
    this.#fail("stopped");
  }

  #fail(reason: OutOfService): void {
    for (const batch of this.#batches.splice(0)) batch.reject(new Unavailable(reason));
  }
}
