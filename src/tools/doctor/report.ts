// What an examination says, whatever kind of cluster it was of. `--json` prints a `Report` as it is.

/** A `problem` is known to be wrong, an `unknown` could not be checked, and a `note` changes no verdict. */
export type Severity = "problem" | "unknown" | "note";
export type Verdict = "healthy" | "problems" | "unknown";

export interface Finding {
  /** Scripts depend on these, and docs/doctor.md lists them. */
  readonly code: string;
  readonly severity: Severity;
  /** By name, or by id if there is none. */
  readonly members: readonly string[];
  readonly message: string;
  readonly keys?: readonly ListedKey[];
  readonly next: string;
}

export interface ListedKey {
  readonly key: string;
  /** The whole key, when `key` had to be escaped and was not cut short. */
  readonly keyBase64?: string;
  readonly detail: string;
}

export interface MemberSummary {
  readonly name: string;
  readonly id: string;
  readonly role: string;
  readonly leader: boolean;
  /** The worst that any finding says of it. */
  readonly verdict: Verdict;
  /** The rest is null for a member that was not reached. */
  readonly endpoint: string | null;
  readonly version: string | null;
  readonly index: number | null;
  readonly revision: bigint | null;
  readonly dataBytes: number | null;
  readonly quotaBytes: number | null;
}

export interface Contender {
  readonly id: string;
  readonly key: string;
  readonly token: bigint;
}

export interface ElectionSummary {
  readonly name: string;
  readonly holder: Contender;
  /** The first of those that wait, in order. */
  readonly queue: readonly Contender[];
  readonly waiting: number;
}

export interface Report {
  readonly verdict: Verdict;
  readonly engine: string | null;
  readonly cluster: string | null;
  /** Null unless two members were compared. */
  readonly comparedRevision: bigint | null;
  /** On Consul: how many more voters may fail, or null if that is not known. */
  readonly failureTolerance?: number | null;
  readonly members: readonly MemberSummary[];
  readonly elections: readonly ElectionSummary[];
  readonly findings: readonly Finding[];
}

const ORDER: readonly Severity[] = ["problem", "unknown", "note"];

export function bySeverity(a: Finding, b: Finding): number {
  return ORDER.indexOf(a.severity) - ORDER.indexOf(b.severity);
}

export function verdictOf(findings: readonly Finding[]): Verdict {
  if (findings.some(({ severity }) => severity === "problem")) return "problems";
  return findings.some(({ severity }) => severity === "unknown") ? "unknown" : "healthy";
}
