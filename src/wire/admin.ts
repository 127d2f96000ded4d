// Tenure's own HTTP routes. Ids are in hex and revisions in decimal, as JSON has no 64-bit number.
// A failure has a status of 400 or more and the body `{ "kind": …, "error": … }`.

export const STATUS_PATH = "/tenure/v1/status";

/** Each takes a POST of JSON. All but `join` answer with a `ChangeReport`. */
export function memberPath(action: "join" | "add" | "remove" | "promote" | "demote"): string {
  return `/tenure/v1/members/${action}`;
}

export type RoleName = "voter" | "learner" | "non-voter";

export interface StatusReport {
  readonly name: string;
  readonly id: string;
  /** Null until this member has entered one. */
  readonly cluster: string | null;
  readonly version: string;
  /** The cluster's. */
  readonly featureLevel: number;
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
  /** Rises with each change of `members`. */
  readonly configurationVersion: number;
  readonly members: readonly MemberReport[];
  /** Only from the leader, which has asked every member just now. */
  readonly survey?: SurveyReport;
}

export interface MemberReport {
  /** Empty until it has started. */
  readonly name: string;
  readonly id: string;
  readonly role: RoleName;
  readonly featureLevel: number;
  readonly peerUrls: readonly string[];
  readonly clientUrls: readonly string[];
}

export interface SurveyReport {
  /** How many more voters can fail with the cluster still serving. */
  readonly tolerance: number;
  /** By id. */
  readonly members: Readonly<Record<string, Surveyed>>;
}

export interface Surveyed {
  /** It answered just now, and has caught up. */
  readonly healthy: boolean;
  /** Entries of the leader's log that it lacks. */
  readonly lag: number;
  readonly silentMs: number;
  /** The other healthy voters are a quorum. */
  readonly safeToStop: boolean;
}

export interface AddRequest {
  /** Only checked to be free: a place has no name until its member starts. */
  readonly name?: string;
  readonly peerUrls: readonly string[];
  readonly role: RoleName;
}

/** For remove, promote and demote. */
export interface MemberRequest {
  /** A name or an id. */
  readonly member: string;
}

export interface ChangeReport {
  /** The one that was added, changed or removed. */
  readonly member: MemberReport;
  readonly members: readonly MemberReport[];
}

export interface JoinRequest {
  readonly name: string;
  readonly peerUrls: readonly string[];
  readonly incarnation: string;
  readonly version: string;
  readonly featureLevel: number;
  readonly nonVoter: boolean;
}

export interface JoinReport {
  readonly cluster: string;
  /** A `Configuration`, in base64. */
  readonly configuration: string;
}
