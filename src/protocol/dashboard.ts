// What the dashboard's page and its routes say to each other. They ship together, so none of it is a public API.
import type { AlarmReport, ComparisonResult, RoleName } from "./admin.js";
import type { UntimedSessions } from "./sessions.js";
import type { ElectionsReport, HistoryReport } from "./timeline.js";

export const DASHBOARD_PATH = "/ui/";
export const VIEWS_PATH = `${DASHBOARD_PATH}api/`;

/** Each route takes a GET, and answers with this. */
export interface Views {
  readonly login: { readonly token: string | null };
  readonly overview: Overview;
  readonly elections: ElectionsReport;
  readonly timeline: HistoryReport;
  readonly keys: KeyPage;
  readonly key: KeyDetail;
  readonly nodes: NodePage;
}

export function viewPath(view: keyof Views): string {
  return VIEWS_PATH + view;
}

/** One character for each byte. */
export type Bytes = string;

export type Api = "etcd" | "consul";
export type Severity = "good" | "warning" | "critical";

export interface Finding {
  readonly severity: Exclude<Severity, "good">;
  /** Whom it concerns. Empty for the whole cluster. */
  readonly members: readonly string[];
  readonly text: string;
}

export interface Verdict {
  readonly severity: Severity;
  readonly headline: string;
  readonly detail: string;
  /** The worst first. */
  readonly findings: readonly Finding[];
}

export interface MemberView {
  /** Its id, until it has started. */
  readonly name: string;
  readonly id: string;
  readonly role: RoleName;
  readonly leads: boolean;
  readonly health:
    | "healthy"
    | "behind"
    | "silent"
    | "quarantined"
    | "not-serving"
    | "not-started"
    | "unknown";
  readonly clientUrls: readonly string[];
  /** By the leader, so null without one. */
  readonly lag: number | null;
  readonly silentMs: number | null;
  /** By its own word, so null if it gave none. */
  readonly version: string | null;
  readonly digest: ComparisonResult | null;
  readonly scrub: ComparisonResult | null;
  readonly alarms: readonly AlarmReport["kind"][];
}

export interface ClusterView {
  /** The member that answers. */
  readonly member: string;
  /** Null until it has entered one. */
  readonly cluster: string | null;
  readonly leader: string | null;
  readonly term: number;
  /** How many more voters can fail. Null unless a leader has said. */
  readonly tolerance: number | null;
  readonly members: readonly MemberView[];
  readonly verdict: Verdict;
  /** Why the keys, elections and timeline that this member has may be out of date. */
  readonly staleness: string | null;
  readonly revision: string;
  readonly dataBytes: number;
  readonly quotaBytes: number;
  readonly leases: number;
}

export interface Overview extends ClusterView {
  /** Null while auth is off. */
  readonly user: string | null;
  /** Oldest first. */
  readonly traffic: readonly TrafficSample[];
  readonly untimedSessions: UntimedSessions;
}

/** This member's own clients, over one period. */
export interface TrafficSample {
  readonly ageMs: number;
  readonly perSecond: number;
  readonly refusedPerSecond: number;
  /** Estimated from a histogram. Null if nothing was timed. */
  readonly medianMs: number | null;
  readonly p99Ms: number | null;
}

/** Names a key of any length in a URL: its first bytes, and how many readable keys before it begin with them. */
export interface Place {
  readonly key: Bytes;
  readonly skip: number;
}

export interface KeyRow extends Place {
  readonly keyBytes: number;
  /** The beginning. */
  readonly value: Bytes;
  readonly valueBytes: number;
  /** Revisions, or for Consul indexes. */
  readonly created: number;
  readonly modified: number;
  /** Its lease in hex, or its session. */
  readonly owner: string | null;
}

export interface KeyPage {
  /** A folder stands for all the keys that begin with it. */
  readonly rows: readonly (KeyRow | { readonly folder: Bytes })[];
  readonly next: Place | null;
}

/** Its `value` is one part, from `offset`. */
export interface KeyDetail extends KeyRow {
  readonly offset: number;
  readonly partBytes: number;
}

export interface NodeRow {
  readonly name: Bytes;
  /** Null if it cannot be read. */
  readonly record: {
    readonly state: string;
    readonly address: string;
    readonly version: string;
    readonly roles: readonly string[];
    readonly labels: readonly string[];
    readonly updatedAt: string;
  } | null;
}

export interface NodePage {
  /** As they are in keys. */
  readonly curators: readonly Bytes[];
  readonly curator: Bytes | null;
  readonly rows: readonly NodeRow[];
  readonly next: Place | null;
}
