import type { Entry, Position } from "./durable.js";

/** A "pre" vote is a poll that changes nothing; a "handover" one was ordered by the leader itself. */
export type Ballot = "pre" | "real" | "handover";

export interface VoteRequest {
  readonly type: "voteRequest";
  /** The term that the sender wants to lead. In a pre-vote it has not entered that term. */
  readonly term: number;
  readonly ballot: Ballot;
  readonly last: Position;
}

export interface VoteReply {
  readonly type: "voteReply";
  /** The request's term if granted, else the sender's own. */
  readonly term: number;
  readonly pre: boolean;
  readonly granted: boolean;
}

/** With no entries, this is the heartbeat. */
export interface Append {
  readonly type: "append";
  readonly term: number;
  /** Rises with each heartbeat and each batch of reads. An answer proves contact since that round began. */
  readonly round: number;
  readonly previous: Position;
  readonly entries: readonly Entry[];
  readonly commitIndex: number;
  /** The round trips of a write through this follower: to the leader, and from there to a quorum. */
  readonly distanceMs: number;
}

export interface AppendAck {
  readonly type: "appendAck";
  readonly term: number;
  readonly round: number;
  /** The sender holds the leader's log up to here, on disk. */
  readonly index: number;
}

export interface AppendRefusal {
  readonly type: "appendRefusal";
  readonly term: number;
  readonly round: number;
  /** The `previous.index` that did not match. */
  readonly index: number;
  /** The sender's last entry that might. */
  readonly hint: Position;
}

/**
 * Campaign at once. The leader says so to a follower that holds its whole log. A member that has lost entries
 * says so to the leader, which then succeeds itself.
 */
export interface TakeOver {
  readonly type: "takeOver";
  readonly term: number;
}

export type Message = VoteRequest | VoteReply | Append | AppendAck | AppendRefusal | TakeOver;

export type Send = (to: bigint, message: Message) => void;

/** Stands where a member's id would, when there is none. */
export const NOBODY = 0n;
