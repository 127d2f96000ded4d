import { mark } from "../../base/coverage.js";
import { CommandCodec } from "../../protocol/generated/command_codec.js";
import { NOBODY } from "../../raft/message.js";
import { APPEND_MAX_BYTES } from "../../raft/progress.js";
import type { Operation, Result, Results } from "../../state/operation.js";
import { Refusal } from "../../state/refusal.js";
import type { Context } from "../context.js";
import { REQUEST_TIMEOUT_MS, RESEND_AFTER_MS } from "../settings.js";
import { Unavailable, type UnavailableReason } from "../unavailable.js";
import type { Appender, NumberedCommand } from "./appender.js";

interface Request {
  readonly operation: Operation;
  readonly deadlineMs: number;
  resolve(result: Result): void;
  reject(error: Error): void;
}

interface Proposal extends NumberedCommand {
  readonly request: Request;
  /** The term whose leader it was sent to. */
  term: number;
}

/**
 * The writes that this member's clients wait for. Each takes effect at most once, and outlives a change
 * of leader: one that was sent is proven lost, and only then proposed again, when the log shows a later
 * term or a later sequence from this origin without it.
 */
export class Proposals {
  readonly #context: Context;
  readonly #appender: Appender;
  /** Both in order of sequence, and all of `#sent` come before `#unsent`. */
  #sent: Proposal[] = [];
  #unsent: Proposal[] = [];
  #sequence = 0n;
  #lastSentMs = 0;

  constructor(context: Context, appender: Appender) {
    this.#context = context;
    this.#appender = appender;
  }

  get count(): number {
    return this.#sent.length + this.#unsent.length;
  }

  add<Case extends Operation["case"]>(operation: Operation & { case: Case }): Promise<Results[Case]> {
    const deadlineMs = this.#context.clock.monotonicMs() + REQUEST_TIMEOUT_MS;
    const result = new Promise<Result>((resolve, reject) =>
      this.#enqueue({ operation, deadlineMs, resolve, reject }),
    );
    // The state answers each kind of operation with its own kind of result.
    return result as Promise<Results[Case]>;
  }

  flush(): void {
    const { raft } = this.#context;
    if (raft.leader === NOBODY) return;
    while (this.#unsent.length > 0) {
      let bytes = 0;
      const end = this.#unsent.findIndex(({ command }) => {
        bytes += command.length;
        return bytes >= APPEND_MAX_BYTES;
      });
      const batch = this.#unsent.splice(0, end < 0 ? this.#unsent.length : end + 1);
      for (const proposal of batch) {
        proposal.term = raft.term;
        this.#sent.push(proposal);
      }
      this.#offer(batch);
    }
  }

  tick(): void {
    const { clock, raft } = this.#context;
    const nowMs = clock.monotonicMs();
    const overdue = ({ request }: Proposal): boolean => request.deadlineMs <= nowMs;
    this.#sent = this.#reject(this.#sent, overdue, "timeout");
    this.#unsent = this.#reject(this.#unsent, overdue, raft.leader === NOBODY ? "no-leader" : "timeout");

    // The last is enough: once it is applied, every earlier one is applied too or proven lost.
    const last = this.#sent.at(-1);
    const late = nowMs - this.#lastSentMs >= RESEND_AFTER_MS + raft.distanceMs;
    if (last?.term === raft.term && raft.leader !== NOBODY && late) this.#offer([last]);
  }

  /** An entry of this term is being applied. */
  reachedTerm(term: number): void {
    this.#retryWhile((proposal) => proposal.term < term);
  }

  /** This origin's entry has been applied. */
  settle(sequence: bigint, outcome: Result | Refusal): void {
    this.#retryWhile((proposal) => proposal.sequence < sequence);
    const proposal = this.#sent[0];
    if (proposal?.sequence !== sequence) return;
    this.#sent.shift();
    if (outcome instanceof Refusal) proposal.request.reject(outcome);
    else proposal.request.resolve(outcome);
  }

  /** A snapshot has stood in for entries up to this term, and any of these proposals may be inside it. */
  skippedThrough(term: number): void {
    this.#sent = this.#reject(this.#sent, (proposal) => proposal.term <= term, "leader-lost");
  }

  /** This member's state can no longer be trusted to give their results. */
  withdraw(): void {
    this.#sent = this.#reject(this.#sent, () => true, "timeout");
    this.#unsent = this.#reject(this.#unsent, () => true, "withdrawn");
  }

  stop(): void {
    this.#sent = this.#reject(this.#sent, () => true, "stopped");
    this.#unsent = this.#reject(this.#unsent, () => true, "stopped");
  }

  #enqueue(request: Request): void {
    const { origin, wake } = this.#context;
    const sequence = ++this.#sequence;
    const { operation } = request;
    const command = CommandCodec.encode({ origin, sequence, operation, actor: operation.actor });
    this.#unsent.push({ request, sequence, command, term: 0 });
    wake();
  }

  #offer(batch: readonly Proposal[]): void {
    const { raft, origin, clock, send } = this.#context;
    this.#lastSentMs = clock.monotonicMs();
    if (raft.leadership) this.#appender.accept(raft.term, origin, batch);
    else {
      const proposals = batch.map(({ sequence, command }) => ({ sequence, command }));
      send(raft.leader, { case: "forward", value: { origin, proposals } });
    }
  }

  #retryWhile(lost: (proposal: Proposal) => boolean): void {
    for (let first = this.#sent[0]; first && lost(first); first = this.#sent[0]) {
      mark("proposals: proven lost and proposed again");
      this.#sent.shift();
      this.#enqueue(first.request);
    }
  }

  /** Returns the rest. */
  #reject(queue: Proposal[], chosen: (proposal: Proposal) => boolean, reason: UnavailableReason): Proposal[] {
    return queue.filter((proposal) => {
      if (!chosen(proposal)) return true;
      proposal.request.reject(new Unavailable(reason));
      return false;
    });
  }
}
