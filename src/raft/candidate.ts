import type { Log } from "./log.js";
import type { Membership } from "./membership.js";
import type { Ballot, Send, VoteReply } from "./message.js";
import { HEARTBEAT_TICKS } from "./timing.js";

/** One attempt to gather a quorum of votes, or of pre-votes. */
export class Candidate {
  readonly name = "candidate";
  readonly #votes = new Set<bigint>();
  #ticks = 0;

  constructor(
    /** The term that it wants to lead. */
    readonly term: number,
    readonly ballot: Ballot,
    private readonly log: Log,
    private readonly membership: Membership,
    private readonly send: Send,
  ) {}

  get won(): boolean {
    return this.membership.hasQuorum((id) => this.#votes.has(id));
  }

  get #open(): boolean {
    return this.#votes.has(this.membership.self);
  }

  /** Counts its own vote and asks for the rest. In a real election, that vote must be on disk first. */
  open(): void {
    this.#votes.add(this.membership.self);
    for (const voter of this.membership.voters) this.ask(voter);
  }

  ask(voter: bigint): void {
    if (!this.#open || this.#votes.has(voter)) return;
    this.send(voter, { type: "voteRequest", term: this.term, ballot: this.ballot, last: this.log.last });
  }

  /** Asks again: a request may be lost, or have found the voter still loyal to the old leader. */
  tick(): void {
    if (this.#open && ++this.#ticks % HEARTBEAT_TICKS === 0) this.open();
  }

  receive(from: bigint, { term, pre, granted }: VoteReply): void {
    if (this.#open && granted && term === this.term && pre === (this.ballot === "pre")) this.#votes.add(from);
  }
}
