// Tenure's own HTTP routes. Ids are in hex and revisions in decimal, as JSON has no 64-bit number.
// A failure has a status of 400 or more and the body `{ "kind": …, "error": … }`.
import type { DiskReport } from "./disk-report.js";
import type { UntimedSessions } from "./sessions.js";

export const STATUS_PATH = "/tenure/v1/status";

/** Each takes a POST of JSON. All but `join` answer with a `ChangeReport`. */
export function memberPath(action: "join" | "add" | "remove" | "promote" | "demote"): string {
  return `/tenure/v1/members/${action}`;
}

/** Takes a POST of a `MemberRequest` that names the member to trust. Only the leader answers with a `TrustReport`. */
export const REPAIR_PATH = "/tenure/v1/repair";

/** Takes a POST of an empty object, and answers with an `InitReport` once the member serves. */
export const INIT_PATH = "/tenure/v1/init";

export interface InitReport {
  readonly name: string;
  readonly cluster: string;
  /** False if it belonged to that cluster already. */
  readonly founded: boolean;
}

export type RoleName = "voter" | "learner" | "non-voter";

export interface StatusReport {
  /** Absent from a member of feature level 1. */
  readonly untimedSessions?: UntimedSessions;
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
  readonly quotaBytes: number;
  readonly integrity: IntegrityReport;
  readonly disk?: DiskReport;
  /** Rises with each change of `members`. */
  readonly configurationVersion: number;
  readonly members: readonly MemberReport[];
  /** Only from the leader, which has asked every member just now. */
  readonly survey?: SurveyReport;
}

/** Whether this member's state is the majority's. */
export interface IntegrityReport {
  /** It serves no client until it is repaired. */
  readonly quarantined: boolean;
  /** It caught up from another's snapshot, and is no second opinion until a scrub agrees. */
  readonly copy: boolean;
  /** Since it started. */
  readonly repairs: number;
  /** The latest comparison of digests, and of the whole state. Null before the first since it started. */
  readonly digest: Comparison | null;
  readonly scrub: Comparison | null;
  /** The path of the latest report of a divergence since it started. */
  readonly evidence: string | null;
  /** Its own, and the others' as far as the leader has told it. */
  readonly alarms: readonly AlarmReport[];
}

export const COMPARISON_RESULTS = ["agreed", "differed", "no-majority", "could-not-compare"] as const;
export type ComparisonResult = (typeof COMPARISON_RESULTS)[number];

export interface Comparison {
  readonly result: ComparisonResult;
  readonly index: number;
  readonly ageMs: number;
}

export interface AlarmReport {
  /** An id. */
  readonly member: string;
  /** To etcd's clients, "no-space" is NOSPACE and the others are CORRUPT. */
  readonly kind: "quarantined" | "no-majority" | "repeated-repair" | "damaged-files" | "no-space";
}

export interface TrustReport {
  /** The names of the members that differ from the trusted one, and will be repaired from it. */
  readonly differing: readonly string[];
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
  /** Entries of the leader's log that it lacks. Null until it has told this leader how far its log goes. */
  readonly lag: number | null;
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
