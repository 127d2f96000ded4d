// The reports on elections, locks and the timeline. Names and values are users' text, decoded as UTF-8.
// Times are milliseconds since 1970 by the clock of the leader of the day, and null if unknown.

/** Takes a POST of a `HistoryRequest`, and answers with a `HistoryAnswer`. */
export const HISTORY_PATH = "/tenure/v1/history";

export interface HistoryRequest {
  /** Only this name's tenures, and the restores, which leave gaps in them. */
  readonly name?: string | undefined;
  /** Leaves the other type out. */
  readonly only?: "tenure" | "event" | undefined;
  /** The `next` of the page before. */
  readonly before?: number | undefined;
  readonly limit?: number | undefined;
}

export interface HistoryReport {
  /** By the clock of the member that answers. */
  readonly nowMs: number;
  /** Newest first. A tenure stands where it ended, or while it lasts where it began. */
  readonly entries: readonly (TenureReport | EventReport)[];
  /** Null on the last page. */
  readonly next: number | null;
}

export interface HistoryAnswer extends HistoryReport {
  /** A quorum confirmed just now that this member lacks nothing. */
  readonly current: boolean;
}

export type EndingName = "expired" | "revoked" | "deleted" | "released" | "detached" | "displaced";

export interface ContenderReport {
  /** What the library was given. For another program it is the key, or on Consul's API the session. */
  readonly id: string;
  /** Ends with "…" if it was cut. */
  readonly value: string;
  readonly token: string;
  /** In hex, or on Consul's API the session. */
  readonly lease: string;
}

export interface TenureReport extends ContenderReport {
  readonly type: "tenure";
  readonly sequence: number;
  readonly name: string;
  readonly api: "etcd" | "consul";
  readonly beganMs: number | null;
  /** These three are null while it lasts. */
  readonly endedMs: number | null;
  readonly ending: EndingName | null;
  /** The ending in words. */
  readonly reason: string | null;
}

export type EventKind = "leader" | "membership" | "autopilot" | "quarantine" | "repair" | "restore";

export interface EventReport {
  readonly type: "event";
  readonly sequence: number;
  /** An `EventKind`, unless a later release wrote it. */
  readonly kind: string;
  readonly atMs: number | null;
  /** The name of the member that it is about, or "". */
  readonly member: string;
  readonly summary: string;
  readonly reason: string;
}

export interface LiveContenderReport extends ContenderReport {
  /** Both null for a session that has no TTL. */
  readonly ttlMs: number | null;
  readonly remainingMs: number | null;
}

/** An election or a lock: the store cannot tell them apart. */
export interface ElectionReport {
  readonly name: string;
  readonly api: "etcd" | "consul";
  readonly beganMs: number | null;
  readonly holder: LiveContenderReport;
  /** How many wait. Consul's API has no queue. */
  readonly waiting: number;
  /** The first of them, in order. */
  readonly queue: readonly LiveContenderReport[];
}

export interface ElectionsReport {
  readonly nowMs: number;
  /** In order of name. */
  readonly elections: readonly ElectionReport[];
  /** Of all names, whatever the prefix. Null for a user who may not read every key. */
  readonly total: number | null;
  /** Opaque. Null on the last page. */
  readonly next: string | null;
}
