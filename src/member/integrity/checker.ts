import { mark } from "../../base/coverage.js";
import type { Comparison, ComparisonResult } from "../../protocol/admin.js";
import {
  type Finding,
  type HashRequest,
  Finding_Outcome as Outcome,
} from "../../protocol/generated/integrity_pb.js";
import type { Applier } from "../applier.js";
import type { Context } from "../context.js";
import type { EventRecorder } from "../timeline/recorder.js";
import type { Check, Evidence } from "./evidence.js";
import type { Quarantine } from "./quarantine.js";
import type { Scrubber } from "./scrubber.js";
import type { IntegrityStatus } from "./status.js";

export const CHECKS: readonly Check[] = ["digest", "scrub"];

/** Findings of scrubs that this member has yet to reach or finish. */
const WAITING_MAX = 16;
/** An agreement of digests says nothing about what has been applied since. */
const DIGEST_STALE_MS = 3000;

/** A member judges itself, by holding its own hashes against what the leader has found of the voters'. */
export class HashChecker {
  /** When it last heard what a scrub found, or else when it started. */
  scrubbedAtMs: number;
  readonly #latest: Partial<Record<Check, { result: ComparisonResult; index: number; atMs: number }>> = {};
  readonly #agreedIndex: Record<Check, number> = { digest: 0, scrub: 0 };
  /** The oldest is kept, so that a member that always lags is still compared. */
  #waitingDigest: Finding | undefined;
  #waitingScrubs: Finding[] = [];
  #heardScrubIndex = 0n;
  /** The scrub in which an operator chose, until digests from there on have shown no dispute. */
  #choiceIndex: bigint | undefined;

  constructor(
    private readonly context: Context,
    private readonly applier: Applier,
    private readonly status: IntegrityStatus,
    private readonly scrubber: Scrubber,
    private readonly evidence: Evidence,
    private readonly quarantine: Quarantine,
    private readonly events: EventRecorder,
  ) {
    this.scrubbedAtMs = context.clock.monotonicMs();
  }

  get awaitsOwnScrub(): boolean {
    const index = this.scrubber.latest?.header.index;
    return this.#waitingScrubs.some((finding) => Number(finding.index) === index);
  }

  latest(check: Check): Comparison | null {
    const latest = this.#latest[check];
    if (latest === undefined) return null;
    const ageMs = Math.round(this.context.clock.monotonicMs() - latest.atMs);
    const stale = check === "digest" && latest.result === "agreed" && ageMs >= DIGEST_STALE_MS;
    return { result: stale ? "could-not-compare" : latest.result, index: latest.index, ageMs };
  }

  hear({ digest, scrub }: HashRequest): void {
    // An older finding that waits must not have the last word.
    this.review();
    if (digest && digest.index <= this.context.raft.log.appliedIndex) this.#judgeDigest(digest);
    else this.#waitingDigest ??= digest;
    if (scrub && scrub.index > this.#heardScrubIndex) {
      this.#heardScrubIndex = scrub.index;
      this.scrubbedAtMs = this.context.clock.monotonicMs();
      if (this.#waitingScrubs.push(scrub) > WAITING_MAX) this.#waitingScrubs.splice(-2, 1);
    }
    this.review();
  }

  /** Judges by the findings that this member has got as far as. */
  review(): void {
    const { appliedIndex } = this.context.raft.log;
    const digest = this.#waitingDigest;
    if (digest && digest.index <= appliedIndex) {
      this.#waitingDigest = undefined;
      this.#judgeDigest(digest);
    }
    for (let scrub = this.#waitingScrubs[0]; scrub; scrub = this.#waitingScrubs[0]) {
      const own = this.scrubber.latest;
      const same = own?.header.index === Number(scrub.index);
      if (same ? own.hash === undefined : scrub.index > appliedIndex) return;
      this.#waitingScrubs.shift();
      this.#judgeScrub(scrub, same ? own.hash : undefined);
    }
  }

  #judgeDigest(finding: Finding): void {
    const { applier, status } = this;
    const own = applier.digestLog.at(Number(finding.index));
    this.#judge("digest", finding, own);
    if (this.#saysNothingOf(own, finding)) return;
    // With a voter down, the copies that a choice has made are always too few.
    const chosen = this.#choiceIndex !== undefined && finding.index >= this.#choiceIndex;
    if (finding.outcome === Outcome.TOO_FEW && !chosen) return;
    const digestsDisputed = finding.outcome === Outcome.DISPUTED;
    if (digestsDisputed !== (status.facts.digestsDisputed ?? false)) status.change({ digestsDisputed });
    if (chosen && !digestsDisputed) this.#choiceIndex = undefined;
  }

  /** That the others have settled a dispute does not show on which side this member is. */
  #saysNothingOf(own: bigint | undefined, { outcome }: Finding): boolean {
    return own === undefined && outcome === Outcome.MAJORITY && !this.status.quarantined;
  }

  #judgeScrub(finding: Finding, own: bigint | undefined): void {
    const { status, quarantine } = this;
    this.#judge("scrub", finding, own);
    if (this.#saysNothingOf(own, finding)) return;
    const disputed = finding.outcome === Outcome.DISPUTED;
    if (finding.trusted !== 0n) this.#choiceIndex = finding.index;
    else if (disputed) this.#choiceIndex = undefined;
    if (finding.outcome !== Outcome.TOO_FEW && disputed !== status.facts.disputed)
      status.change({ disputed });
    if (finding.outcome !== Outcome.MAJORITY || own !== finding.hash) return;
    if (status.facts.sources.length > 0) {
      mark("integrity: a copy was vouched for");
      status.change({ sources: [], copiedByChoice: false });
    }
    // As when a restart has built the state again from a sound log.
    if (quarantine.wantsRepair && finding.index > (status.facts.quarantine?.index ?? 0n)) {
      mark("integrity: found sound again");
      quarantine.end(Number(finding.index), "a scrub found that its state is the majority's again");
    }
  }

  #judge(check: Check, finding: Finding, own: bigint | undefined): void {
    const { clock, logger, id } = this.context;
    const { status, evidence, quarantine } = this;
    const index = Number(finding.index);
    const result = resultOf(finding, own, id);
    this.#latest[check] = { result, index, atMs: clock.monotonicMs() };
    const quarantined = status.facts.quarantine;
    if (result === "agreed") this.#agreedIndex[check] = Math.max(index, this.#agreedIndex[check]);
    else if (result === "could-not-compare") mark("integrity: could not compare");
    else if (result === "no-majority") {
      if (status.disputed) return;
      mark("integrity: no majority");
      logger.error(
        { check, index },
        "the voters' states differ, and no side is a majority, so no client is served",
      );
      evidence.keepState();
    } else if (quarantined === undefined) {
      logger.error({ check, index }, "quarantined: this member's state differs from the majority's");
      quarantine.begin(finding);
      const other = finding.trusted === 0n ? "the majority's" : "that of the member that an operator trusted";
      const reason = `its ${check} at index ${index} differed from ${other}`;
      this.events.record("quarantine", "was quarantined", reason);
      evidence.open({ check, finding, agreedIndex: { ...this.#agreedIndex } });
    } else if (finding.trusted !== 0n && finding.trusted !== quarantined.trusted && check === "scrub") {
      status.change({ quarantine: { index: quarantined.index, trusted: finding.trusted } });
    }
  }
}

function resultOf(
  { outcome, hash, agreeing }: Finding,
  own: bigint | undefined,
  self: bigint,
): ComparisonResult {
  if (outcome === Outcome.DISPUTED) return "no-majority";
  if (outcome !== Outcome.MAJORITY || own === undefined) return "could-not-compare";
  if (own !== hash) return "differed";
  // To agree with oneself is no comparison.
  return agreeing.some((id) => id !== self) ? "agreed" : "could-not-compare";
}
