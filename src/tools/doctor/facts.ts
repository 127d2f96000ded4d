// What was seen of a cluster. Gathering fills this in and judges nothing; judging reads it and asks nothing.
import type { IntegrityReport } from "../../protocol/admin.js";
import type { DiskReport } from "../../protocol/disk-report.js";
import type { UntimedSessions } from "../../protocol/sessions.js";

/** A key's bytes as a latin1 string, which sorts as they do and keeps no response alive. */
export type Key = string;

export interface Facts {
  readonly engine: "tenure" | "etcd" | null;
  readonly cluster: string | null;
  /** Empty if nobody would list them. */
  readonly members: readonly MemberFacts[];
  /** Endpoints that were given and led to no member of this cluster. */
  readonly badEndpoints: readonly BadEndpoint[];
  readonly comparison: Comparison;
  readonly queues: Queues;
}

export interface BadEndpoint {
  readonly endpoint: string;
  /** It answered, as a part of something else. */
  readonly foreign: boolean;
  readonly reason: string;
}

export interface MemberFacts {
  readonly id: string;
  /** Its id, if it has none yet. */
  readonly name: string;
  readonly role: "voter" | "learner" | "non-voter";
  /** What a Tenure leader says of it. */
  readonly healthyByLeader?: boolean;
  /** It is `unreachable` only for want of credentials. */
  readonly denied?: boolean;
  /** Exactly one of these two is set. */
  readonly unreachable?: string;
  readonly seen?: ObservedState;
}

export interface ObservedState {
  readonly endpoint: string;
  readonly version: string;
  /** An id. */
  readonly leader: string | null;
  readonly term: bigint;
  /** Every member's `early` was taken before any member's `late`. */
  readonly early: Position;
  readonly late: Position;
  /** Of a linearizable read. An etcd learner is not asked, nor is a Tenure member in doubt. */
  readonly read: "served" | "not-asked" | { readonly denied: boolean; readonly reason: string };
  readonly dataBytes: number;
  readonly quotaBytes?: number;
  /** etcd's. Tenure's are in `integrity`. */
  readonly alarms: readonly Alarm[];
  readonly integrity?: IntegrityReport;
  readonly disk?: DiskReport;
  readonly untimedSessions?: UntimedSessions;
  /** A member's own words: what keeps it from serving, and what an operator should see. */
  readonly problems: readonly string[];
  readonly warnings: readonly string[];
}

/** A revision, and bounds on how much of the log it reflects. etcd cannot tell the two at one instant. */
export interface Position {
  readonly revision: bigint;
  readonly indexMin: number;
  readonly indexMax: number;
}

export interface Alarm {
  /** An id. */
  readonly member: string;
  readonly type: string;
}

export interface Comparison {
  /** The last one at which two members were compared. */
  readonly revision?: bigint;
  /** By id, why a member that was reached was not compared in full. */
  readonly skipped: ReadonlyMap<string, string>;
  readonly differences?: Differences;
}

export interface Differences {
  /** `present`: at `revision`. `history`: only at that earlier one. `own`: with each member at its latest. */
  readonly basis: "present" | "history" | "own";
  readonly revision: bigint;
  readonly count: number;
  /** The first few. */
  readonly keys: readonly { readonly key: Key; readonly variants: readonly Variant[] }[];
  /** Each way in which the members were divided, over any key, as groups of ids. */
  readonly splits: readonly Split[];
}

export type Split = readonly (readonly string[])[];

/** What some members hold for a key. Its value is never kept. */
export interface Variant {
  readonly members: readonly string[];
  /** Undefined if they lack the key. */
  readonly held?: {
    readonly createRevision: bigint;
    readonly modRevision: bigint;
    readonly version: bigint;
    readonly lease: bigint;
    readonly valueBytes: number;
  };
}

export interface Queues {
  /** Why the keys were not read to the end. */
  readonly failure?: string;
  readonly list: readonly Queue[];
  readonly omitted: number;
}

/** The keys directly under one name. The lists hold only a few; the candidates are the oldest, in order. */
export interface Queue {
  readonly name: Key;
  readonly candidates: readonly QueueKey[];
  readonly candidateCount: number;
  readonly leaseless: readonly QueueKey[];
  readonly leaselessCount: number;
}

export interface QueueKey {
  readonly key: Key;
  readonly createRevision: bigint;
  readonly lease: bigint;
  /** Only if Tenure's client wrote it. */
  readonly id?: string;
  /** As `etcdctl lock` leaves its value. */
  readonly empty?: boolean;
  /** The key outlived the lease that it names. */
  readonly orphaned?: boolean;
}
