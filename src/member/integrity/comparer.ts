import { create, toBinary } from "@bufbuild/protobuf";
import { type Deferred, deferred } from "../../base/deferred.js";
import { CommandSchema } from "../../protocol/generated/command_pb.js";
import {
  AlarmKind,
  AlarmSchema,
  type Finding,
  type HashReport,
  type HashRequest,
  HashRequestSchema,
  Finding_Outcome as Outcome,
} from "../../protocol/generated/integrity_pb.js";
import type { Leader } from "../../raft/leader.js";
import { ELECTION_MAX_TICKS, HEARTBEAT_TICKS } from "../../raft/timing.js";
import type { Context } from "../context.js";
import { Unavailable } from "../unavailable.js";
import { Schedule } from "./schedule.js";
import { type Opinion, tally } from "./tally.js";

const DIGEST_WAIT_MAX_TICKS = ELECTION_MAX_TICKS / 2;
/** A voter that still answers is given this long to scrub, and ten times what the leader took. */
const SCRUB_WAIT_MIN_MS = 10_000;

/** The leader as a member like any other. */
export interface LocalMember {
  report(digestIndex: number): HashReport;
  hear(request: HashRequest): void;
  /** When it last heard what a scrub found, from any leader. */
  readonly scrubbedAtMs: number;
}

export interface Decision {
  readonly finding: Finding;
  readonly opinions: readonly Opinion[];
}

/** One term of a leader's comparing. It only counts: each member judges itself by what was found. */
export class HashComparer {
  /** Each member's latest, this one's too. */
  readonly reports = new Map<bigint, HashReport>();
  readonly #schedule: Schedule;
  readonly #request = create(HashRequestSchema);
  /** Those that have had the request as it stands. */
  readonly #told = new Set<bigint>();
  #ticks = 0;
  #digest: { readonly index: number; readonly endTick: number; readonly heard: Set<bigint> } | undefined;
  #scrub: { readonly index: number; readonly atMs: number; endMs?: number } | undefined;
  #choice: (Deferred<Decision> & { readonly member: bigint }) | undefined;

  constructor(
    private readonly context: Context,
    readonly leader: Leader,
    private readonly self: LocalMember,
  ) {
    this.#schedule = new Schedule(context);
  }

  get scrubFinding(): Finding | undefined {
    return this.#request.scrub;
  }

  get scrubbing(): boolean {
    return this.#scrub !== undefined;
  }

  /** What a heartbeat to this follower should carry. */
  requestFor(follower: bigint): HashRequest | undefined {
    if (this.#told.has(follower)) return undefined;
    this.#told.add(follower);
    return this.#request;
  }

  heard(from: bigint, report: HashReport): void {
    if (!this.leader.followers.has(from)) return;
    this.reports.set(from, report);
    if (Number(report.digestIndex) === this.#digest?.index) this.#digest.heard.add(from);
    this.#conclude();
  }

  /** `mayScrub` is false while a scrub or the repairs that follow from it are under way. */
  tick(mayScrub: boolean): void {
    const { raft, id } = this.context;
    for (const member of this.reports.keys())
      if (member !== id && !this.leader.followers.has(member)) this.reports.delete(member);
    this.#conclude();
    if (mayScrub && this.#scrub === undefined) this.#considerScrub();
    if (this.#ticks++ % HEARTBEAT_TICKS !== 0) return;
    const endTick = this.#ticks + DIGEST_WAIT_MAX_TICKS;
    this.#digest ??= { index: raft.log.appliedIndex, endTick, heard: new Set([id]) };
    this.#request.digestIndex = BigInt(this.#digest.index);
    this.#publish();
  }

  /** Calls a scrub in which this voter's state is right, unless a majority has another. */
  trust(member: bigint): Promise<Decision> {
    // Their files may yet settle it, and the state that the operator has seen may be about to change.
    const { membership } = this.context.raft;
    if (membership.voters.some((id) => this.reports.get(id)?.rebuilding && this.#answers(id)))
      return Promise.reject(new Unavailable("withdrawn"));
    if (this.#choice && this.#choice.member !== member) return Promise.reject(new Unavailable("overloaded"));
    this.#choice ??= { ...deferred<Decision>(), member };
    return this.#choice.promise;
  }

  stop(): void {
    this.#choice?.reject(new Unavailable("leader-lost"));
  }

  #considerScrub(): void {
    const { raft, clock } = this.context;
    const waiting = [...this.reports].filter(([id, { wantsScrub }]) => wantsScrub && this.#answers(id));
    const unsettled =
      waiting.length > 0 || (this.#request.scrub?.outcome ?? Outcome.MAJORITY) !== Outcome.MAJORITY;
    const answering = raft.membership.peers.filter((id) => this.#answers(id));
    const circumstances = unsettled ? `${waiting.map(([id]) => id)} of ${answering}` : "";
    // A member that is alone has nobody to compare with, but may have an alarm to end.
    const due =
      (raft.membership.peers.length > 0 || waiting.length > 0) &&
      this.#schedule.due(this.self.scrubbedAtMs, circumstances);
    if (!due && this.#choice === undefined) return;
    const value = { configurationVersion: raft.membership.configuration.version };
    const command = toBinary(CommandSchema, create(CommandSchema, { operation: { case: "scrub", value } }));
    if (this.leader.propose(command)) this.#scrub = { index: raft.log.lastIndex, atMs: clock.monotonicMs() };
  }

  #conclude(): void {
    this.reports.set(this.context.id, this.self.report(this.#digest?.index ?? 0));
    const decisions = [this.#concludeDigest(), this.#concludeScrub()].filter((each) => each !== undefined);
    if (decisions.length === 0) return;
    // Bad news does not wait for the next heartbeat.
    if (decisions.some(({ finding, opinions }) => opinions.some(isNewsIn(finding)))) {
      this.leader.requestRound();
      this.#publish();
    } else this.self.hear(this.#request);
  }

  #concludeDigest(): Decision | undefined {
    if (this.#digest === undefined) return undefined;
    const { index, endTick, heard } = this.#digest;
    const decision = this.#decide(index, this.#ticks >= endTick, undefined, (id, report) => {
      const reached = heard.has(id) && report.digestIndex === BigInt(index) && report.appliedIndex >= index;
      return reached ? (report.digest ?? "unable") : "awaited";
    });
    if (decision === undefined) return undefined;
    this.#digest = undefined;
    this.#request.digest = decision.finding;
    return decision;
  }

  #concludeScrub(): Decision | undefined {
    const round = this.#scrub;
    if (round === undefined) return undefined;
    const { index, atMs } = round;
    const answerIn = (_: bigint, { appliedIndex, scrubIndex, scrub }: HashReport): Answer => {
      if (scrubIndex === BigInt(index)) return scrub ?? "awaited";
      return appliedIndex >= index ? "unable" : "awaited";
    };
    // The leader's own hash says whether it can send the repairs.
    const own = this.reports.get(this.context.id);
    if (own === undefined || answerIn(0n, own) === "awaited") return undefined;
    const nowMs = this.context.clock.monotonicMs();
    round.endMs ??= nowMs + SCRUB_WAIT_MIN_MS + 10 * (nowMs - atMs);
    const decision = this.#decide(index, nowMs >= round.endMs, this.#choice?.member, answerIn);
    if (decision === undefined) return undefined;
    this.#scrub = undefined;
    this.#request.scrub = decision.finding;
    this.#choice?.resolve(decision);
    this.#choice = undefined;
    return decision;
  }

  /** Undefined while it is worth waiting for more answers. */
  #decide(
    index: number,
    overdue: boolean,
    trusted: bigint | undefined,
    answerIn: (id: bigint, report: HashReport) => Answer,
  ): Decision | undefined {
    const { membership } = this.context.raft;
    const opinions: Opinion[] = [];
    const quarantined: bigint[] = [];
    let trustedBefore: bigint | undefined;
    let awaited = false;
    for (const { id } of membership.configuration.members) {
      const report = this.reports.get(id);
      const hash = report ? answerIn(id, report) : "awaited";
      if (hash === "awaited") awaited ||= membership.isVoter(id) && this.#mayAnswer(id);
      if (report === undefined) continue;
      if (typeof hash === "bigint") {
        opinions.push(opinionOf(id, hash, report));
      }
      // What a silent member last said may no longer hold.
      if (!report.quarantined || !this.#answers(id)) continue;
      quarantined.push(id);
      // An earlier choice was of the state that the member had then, not of one that it has copied since.
      if (this.reports.get(report.trusted)?.sources.length === 0) trustedBefore ??= report.trusted;
    }
    const finding = tally(membership, { index, opinions, quarantined, trusted, trustedBefore });
    const settled = finding.outcome === Outcome.MAJORITY && finding.trusted === 0n;
    return settled || overdue || !awaited ? { finding, opinions } : undefined;
  }

  #publish(): void {
    this.#request.alarms = [...this.reports].flatMap(([member, { alarms }]) =>
      alarms.map((kind) => create(AlarmSchema, { member, kind })),
    );
    this.#told.clear();
    this.self.hear(this.#request);
  }

  #answers(id: bigint): boolean {
    return this.leader.followers.get(id)?.responsive ?? id === this.context.id;
  }

  /** A new leader has yet to hear from anyone. */
  #mayAnswer(id: bigint): boolean {
    return this.#answers(id) || this.#ticks < ELECTION_MAX_TICKS;
  }
}

type Answer = bigint | "awaited" | "unable";

function opinionOf(id: bigint, hash: bigint, report: HashReport): Opinion {
  const { sources, copiedByChoice, quarantined, alarms } = report;
  return { id, hash, sources, copiedByChoice, quarantined, disputed: alarms.includes(AlarmKind.NO_MAJORITY) };
}

function isNewsIn({ outcome, hash }: Finding): (opinion: Opinion) => boolean {
  return (opinion) => outcome === Outcome.MAJORITY && opinion.hash !== hash && !opinion.quarantined;
}
