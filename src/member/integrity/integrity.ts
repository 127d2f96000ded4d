import { create } from "@bufbuild/protobuf";
import { mark } from "../../base/coverage.js";
import {
  AlarmKind,
  type HashReport,
  HashReportSchema,
  type HashRequest,
} from "../../protocol/generated/integrity_pb.js";
import type { Frame } from "../../protocol/generated/peer_pb.js";
import type { Position } from "../../raft/durable.js";
import type { Applier } from "../applier.js";
import type { Availability } from "../availability.js";
import type { Context } from "../context.js";
import type { Health } from "../membership/health.js";
import { type Body, toCount } from "../peers/codec.js";
import type { Piggyback } from "../peers/outbox.js";
import { Unavailable } from "../unavailable.js";
import type { Alarms } from "./alarms.js";
import type { HashChecker } from "./checker.js";
import { type Decision, HashComparer } from "./comparer.js";
import type { Evidence } from "./evidence.js";
import type { Quarantine } from "./quarantine.js";
import type { Rebuilder } from "./rebuilder.js";
import type { RepairSender } from "./repair-sender.js";
import type { Scrubber } from "./scrubber.js";
import type { IntegrityStatus } from "./status.js";

/** Keeps a member's state the same as the majority's. It drives the comparing of hashes, and speaks to the peers. */
export class Integrity {
  #comparer: HashComparer | undefined;
  /** The leader's question, until it has been answered. */
  #askedIndex: number | undefined;
  /** Whether the state has been held against the files for the dispute at hand. */
  #rebuiltForDispute = false;
  /** As the only voter: the quarantined members for which it has done that. */
  #rebuiltFor: readonly bigint[] = [];

  constructor(
    private readonly context: Context,
    private readonly applier: Applier,
    private readonly availability: Availability,
    private readonly health: Health,
    readonly status: IntegrityStatus,
    private readonly scrubber: Scrubber,
    readonly evidence: Evidence,
    readonly quarantine: Quarantine,
    readonly rebuilder: Rebuilder,
    readonly checker: HashChecker,
    readonly alarms: Alarms,
    private readonly repairSender: RepairSender,
  ) {}

  get scrubbedAtMs(): number {
    return this.checker.scrubbedAtMs;
  }

  /** A scrub's entry has just been applied. */
  scrub({ index, term }: Position, configurationVersion: bigint): void {
    const configuration = this.context.raft.log.configurations.at(index);
    // One that is slower than the majority must finish some scrub, or it would never be checked.
    if (this.scrubber.busy && this.checker.awaitsOwnScrub && !this.status.quarantined) return;
    if (configuration.version !== configurationVersion) return;
    this.scrubber.begin({ index, term, configuration }, this.applier.state.freeze(), () => this.#review());
    this.quarantine.chooseTarget();
  }

  tick(): void {
    this.status.tick();
    this.scrubber.tick(this.#currentComparer()?.scrubbing ?? false);
    this.#review();
    this.quarantine.tick();
    this.evidence.tick();
    const comparer = this.#currentComparer();
    if (comparer === undefined) return;
    this.#rebuildBeforeRepairs(comparer);
    const repairing = !this.status.rebuilding && this.repairSender.serve(comparer, this.scrubber.latest);
    comparer.tick(!repairing && !this.scrubber.busy);
    for (const [id, { quarantined, rebuilding, alarms }] of comparer.reports)
      this.health.reported(id, quarantined || rebuilding || alarms.includes(AlarmKind.NO_MAJORITY));
  }

  stop(): void {
    this.scrubber.stop();
    this.rebuilder.end();
    this.#comparer?.stop();
  }

  /** What should go along with one of Raft's messages. */
  piggybackFor(to: bigint, kind: Body["case"]): Piggyback | undefined {
    if (kind === "append") return { hashRequest: this.#currentComparer()?.requestFor(to) };
    const index = this.#askedIndex;
    if (kind !== "appendAck" || index === undefined) return undefined;
    this.#askedIndex = undefined;
    return { hashReport: this.report(index) };
  }

  receive({ from, term, body, hashRequest, hashReport }: Frame): void {
    const { raft, send } = this.context;
    const current = toCount(term) === raft.term;
    if (hashRequest && current) {
      this.#askedIndex = toCount(hashRequest.digestIndex);
      this.hear(hashRequest);
    }
    if (hashReport && current) this.#currentComparer()?.heard(from, hashReport);
    if (body.case === "disarm") this.alarms.disarmOwn();
    else if (body.case === "digestsReply") this.evidence.heard(body.value);
    else if (body.case === "digestsRequest") {
      const { digestLog } = this.applier;
      const { firstIndex, digests } = digestLog.range(
        toCount(body.value.firstIndex),
        toCount(body.value.lastIndex),
      );
      send(from, { case: "digestsReply", value: { firstIndex: BigInt(firstIndex), digests } });
    }
  }

  hear(hashRequest: HashRequest): void {
    this.alarms.heard(hashRequest.alarms);
    this.checker.hear(hashRequest);
    this.#followDispute();
  }

  report(digestIndex: number): HashReport {
    const { sources, copiedByChoice, quarantine } = this.status.facts;
    const { wantsRepair, repairIndex } = this.quarantine;
    const scrub = this.scrubber.latest;
    const { disputed, rebuilding } = this.status;
    // The leader calls a scrub at once when the members that want one change, and so after each rebuild.
    const wantsScrub = quarantine ? wantsRepair : !rebuilding && (sources.length > 0 || disputed);
    return create(HashReportSchema, {
      appliedIndex: BigInt(this.context.raft.log.appliedIndex),
      digestIndex: BigInt(digestIndex),
      digest: this.applier.digestLog.at(digestIndex),
      scrubIndex: BigInt(scrub?.header.index ?? 0),
      scrub: scrub?.hash,
      sources: [...sources],
      copiedByChoice,
      quarantined: quarantine !== undefined,
      trusted: quarantine?.trusted,
      wantsScrub,
      wantsRepair,
      rebuilding,
      repairIndex: BigInt(repairIndex),
      alarms: this.alarms.own,
    });
  }

  /** As `HashComparer.trust`. Only the leader can. */
  trust(member: bigint): Promise<Decision> {
    return this.#currentComparer()?.trust(member) ?? Promise.reject(new Unavailable("not-leader"));
  }

  #review(): void {
    this.checker.review();
    this.#followDispute();
  }

  /** Each member rebuilds its state once in a dispute, unless a majority speaks first. */
  #followDispute(): void {
    const { quarantined } = this.status;
    if (quarantined && this.status.rebuilding) this.rebuilder.end();
    const disputed = this.status.disputed && !quarantined;
    if (disputed === this.#rebuiltForDispute) return;
    this.#rebuiltForDispute = disputed;
    if (disputed) this.rebuilder.begin();
    else if (this.#rebuiltFor.length === 0) this.rebuilder.end();
    this.availability.update();
  }

  /** The only voter is a majority by itself, but no likelier to be right than the member that differs from it. */
  #rebuildBeforeRepairs({ reports }: HashComparer): void {
    const alone = this.context.raft.membership.voters.length === 1 && !this.status.quarantined;
    const differing = alone ? [...reports].flatMap(([id, { quarantined }]) => (quarantined ? id : [])) : [];
    const known = differing.every((id) => this.#rebuiltFor.includes(id));
    this.#rebuiltFor = differing;
    if (known) return;
    mark("integrity: the only voter checked itself");
    // A repair is sent from a scrub, and that must be of the state that is now checked.
    this.scrubber.forget();
    this.rebuilder.begin();
    this.availability.update();
  }

  #currentComparer(): HashComparer | undefined {
    const leader = this.context.raft.leadership;
    if (this.#comparer?.leader === leader) return this.#comparer;
    this.#comparer?.stop();
    this.#rebuiltFor = [];
    this.#comparer = leader && new HashComparer(this.context, leader, this);
    return this.#comparer;
  }
}
