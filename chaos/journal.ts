// All that a run keeps for its verdict and its timeline.
import type { TenureRecord } from "../sim/check/history.js";
import type { Options } from "./options.js";
import { machineMs } from "./time.js";

/** The timeline shows the latest so many. */
const TENURES_KEPT = 20_000;

export const CHECKS = [
  "linearizable",
  "writes",
  "watches",
  "one holder",
  "rising tokens",
  "no early end",
  "fenced resource",
  "fenced store",
  "equal hashes",
  "no quarantine",
  "no halt",
  "level",
  "recovery",
  "enough work",
  "whole run",
] as const;
export type Check = (typeof CHECKS)[number];

/** These rest on no lease ending early, which etcd does not promise. */
const OF_LEASES: readonly Check[] = ["one holder", "rising tokens", "no early end"];

export type Verdict = "ok" | "illegal" | "unknown";

export interface Finding {
  readonly check: Check;
  /** What is only "noted" does not count toward the verdict. */
  readonly weight: "illegal" | "unknown" | "noted";
  readonly atMs: number;
  readonly text: string;
  /** How often the check failed. Only the first is told. */
  count: number;
}

export interface Span {
  readonly lane: string;
  readonly kind: string;
  readonly text: string;
  readonly fromMs: number;
  untilMs?: number;
}

export interface Usage {
  /** Tells a restart. */
  readonly pid: number;
  readonly memoryBytes: number;
  readonly diskBytes?: number;
}

export interface Sample {
  readonly atMs: number;
  /** Register operations answered so far. */
  readonly answered: number;
  readonly usage: Readonly<Record<string, Usage>>;
}

export class Journal {
  /** Times are counted from here, in every process. */
  readonly originMs = machineMs();
  readonly findings: Finding[] = [];
  readonly faults: Span[] = [];
  /** How often each kind of fault has struck. */
  readonly struck = new Map<string, number>();
  readonly leaders: Span[] = [];
  readonly tenures: (TenureRecord & { readonly ending: string })[] = [];
  readonly samples: Sample[] = [];
  /** What has been judged. */
  readonly counts = {
    rounds: 0,
    answered: 0,
    unknownOutcomes: 0,
    watchEvents: 0,
    watchesCompacted: 0,
    tenures: 0,
    resourceUses: 0,
    staleTokens: 0,
    fencedWrites: 0,
  };

  constructor(readonly options: Options) {}

  get nowMs(): number {
    return machineMs() - this.originMs;
  }

  get verdict(): Verdict {
    const found = (["illegal", "unknown"] as const).find((weight) =>
      this.findings.some((finding) => finding.weight === weight),
    );
    return found ?? "ok";
  }

  /** Takes what a checker returns: a breach in words, or undefined. */
  report(check: Check, text: string | undefined, atMs = this.nowMs): void {
    const excused = this.options.program === "etcd" && OF_LEASES.includes(check);
    if (text !== undefined) this.#add({ check, weight: excused ? "noted" : "illegal", atMs, text, count: 1 });
  }

  /** The check could not be made. */
  doubt(check: Check, text: string): void {
    this.#add({ check, weight: "unknown", atMs: this.nowMs, text, count: 1 });
  }

  addTenure(tenure: Journal["tenures"][number]): void {
    this.counts.tenures++;
    if (this.tenures.push(tenure) > TENURES_KEPT) this.tenures.shift();
  }

  /** Shows a fault on the timeline, in each of these lanes, for as long as it takes. */
  async during(
    lanes: readonly string[],
    kind: string,
    text: string,
    work: () => Promise<unknown>,
  ): Promise<void> {
    const spans = lanes.map((lane): Span => ({ lane, kind, text, fromMs: this.nowMs }));
    this.faults.push(...spans);
    await work();
    for (const span of spans) span.untilMs = this.nowMs;
  }

  #add(finding: Finding): void {
    const known = this.findings.find(
      ({ check, weight }) => check === finding.check && weight === finding.weight,
    );
    if (known) known.count++;
    else this.findings.push(finding);
  }
}
