// What a member answers at STATUS_PATH. Ids are in hex and revisions in decimal, as JSON has no 64-bit number.

export const STATUS_PATH = "/tenure/v1/status";

export interface StatusReport {
  readonly name: string;
  readonly id: string;
  /** Null until the cluster has formed. */
  readonly cluster: string | null;
  readonly version: string;
  readonly role: "follower" | "candidate" | "leader";
  /** A member's name, or null when none is known. */
  readonly leader: string | null;
  readonly term: number;
  readonly commitIndex: number;
  readonly appliedIndex: number;
  readonly revision: string;
  readonly dataBytes: number;
  readonly leases: number;
  /** What keeps this member from serving. */
  readonly problems: readonly string[];
  readonly warnings: readonly string[];
  readonly members: readonly MemberReport[];
}

export interface MemberReport {
  readonly name: string;
  readonly id: string;
  readonly peerUrls: readonly string[];
  readonly clientUrls: readonly string[];
  /** Only the leader knows these two, and only of its followers. */
  readonly lag?: number;
  readonly silentMs?: number;
}
