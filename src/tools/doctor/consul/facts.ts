// What is learnt of a Consul cluster. The fields with capitals are Consul's own.
import type { ElectionSummary } from "../report.js";

/** From Raft's configuration, which says who votes. */
export interface Peer {
  readonly ID: string;
  readonly Node: string;
  readonly Address: string;
  readonly Leader: boolean;
  readonly Voter: boolean;
}

/** From gossip, which says who is alive and who is meant not to vote. */
export interface Agent {
  readonly Name: string;
  readonly Status: number;
  readonly Tags: Readonly<Record<string, string | undefined>>;
}

export const STATUS = { alive: 1, left: 3 };

/** From the leader's autopilot. */
export interface Health {
  readonly ID: string;
  readonly Healthy: boolean;
  readonly LastIndex: number;
}

export interface Session {
  readonly ID: string;
  readonly Name: string;
  readonly Node: string;
  /** In nanoseconds. */
  readonly LockDelay: number;
  readonly TTL: string;
}

/** Something that could not be read. */
export interface ReadFailure {
  readonly code: "bad-endpoint" | "denied" | "unread";
  readonly what: string;
  readonly reason: string;
}

export interface Facts {
  /** Undefined if no agent could say. */
  readonly hasLeader: boolean | undefined;
  readonly peers: readonly Peer[];
  readonly agents: readonly Agent[];
  readonly health: readonly Health[];
  readonly sessions: readonly Session[];
  readonly elections: readonly ElectionSummary[];
  readonly electionsOmitted: number;
  /** Endpoints whose gossip has none of the peers. */
  readonly foreign: readonly string[];
  readonly failures: readonly ReadFailure[];
}
