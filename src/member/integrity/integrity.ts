import { create } from "@bufbuild/protobuf";
import { mark } from "../../base/coverage.js";
import {
  AlarmKind,
  type Inquiry,
  type Testimony,
  TestimonySchema,
} from "../../protocol/generated/integrity_pb.js";
import type { Frame } from "../../protocol/generated/peer_pb.js";
import type { Position } from "../../raft/durable.js";
import type { Applier } from "../applier.js";
import type { Availability } from "../availability.js";
import type { Context } from "../context.js";
import type { Health } from "../membership/health.js";
import { type Body, toCount } from "../peers/codec.js";
import type { Rider } from "../peers/post.js";
import { Unavailable } from "../unavailable.js";
import type { Alarms } from "./alarms.js";
import type { Donor } from "./donor.js";
import type { Evidence } from "./evidence.js";
import { type Decision, Examiner } from "./examiner.js";
import type { Quarantine } from "./quarantine.js";
import type { Rebuilder } from "./rebuilder.js";
import type { Scrubber } from "./scrubber.js";
import type { Standing } from "./standing.js";
import type { Verdicts } from "./verdicts.js";

/** Keeps a member's state the same as the majority's. It drives the comparing of hashes, and carries it to the peers. */
export class Integrity {
  #examiner: Examiner | undefined;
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
    readonly standing: Standing,
    private readonly scrubber: Scrubber,
    readonly evidence: Evidence,
    readonly quarantine: Quarantine,
    readonly rebuilder: Rebuilder,
    readonly verdicts: Verdicts,
    readonly alarms: Alarms,
    private readonly donor: Donor,
  ) {}

  get scrubbedAtMs(): number {
    return this.verdicts.scrubbedAtMs;
  }

  /** A scrub's entry has just been applied. */
  scrub({ index, term }: Position, configurationVersion: bigint): void {
    const configuration = this.context.raft.log.configurations.at(index);
    // One that is slower than the majority must finish some scrub, or it would never be checked.
    if (this.scrubber.busy && this.verdicts.awaitsOwnScrub && !this.standing.quarantined) return;
    if (configuration.version !== configurationVersion) return;
    this.scrubber.begin({ index, term, configuration }, this.applier.state.freeze(), () => this.#review());
    this.quarantine.aim();
  }

  tick(): void {
    this.standing.tick();
    this.scrubber.tick(this.#currentExaminer()?.scrubbing ?? false);
    this.#review();
    this.quarantine.tick();
    this.evidence.tick();
    const examiner = this.#currentExaminer();
    if (examiner === undefined) return;
    this.#rebuildBeforeRepairs(examiner);
    const repairing = !this.standing.rebuilding && this.donor.serve(examiner, this.scrubber.latest);
    examiner.tick(!repairing && !this.scrubber.busy);
    for (const [id, { quarantined, rebuilding, alarms }] of examiner.testimonies)
      this.health.testified(id, quarantined || rebuilding || alarms.includes(AlarmKind.NO_MAJORITY));
  }

  stop(): void {
    this.scrubber.stop();
    this.rebuilder.end();
    this.#examiner?.stop();
  }

  /** What should go along with one of Raft's messages. */
  riderFor(to: bigint, kind: Body["case"]): Rider | undefined {
    if (kind === "append") return { inquiry: this.#currentExaminer()?.inquiryFor(to) };
    const index = this.#askedIndex;
    if (kind !== "appendAck" || index === undefined) return undefined;
    this.#askedIndex = undefined;
    return { testimony: this.testify(index) };
  }

  receive({ from, term, body, inquiry, testimony }: Frame): void {
    const { raft, send } = this.context;
    const current = toCount(term) === raft.term;
    if (inquiry && current) {
      this.#askedIndex = toCount(inquiry.digestIndex);
      this.hear(inquiry);
    }
    if (testimony && current) this.#currentExaminer()?.heard(from, testimony);
    if (body.case === "disarm") this.alarms.disarmOwn();
    else if (body.case === "trailReply") this.evidence.heard(body.value);
    else if (body.case === "trailRequest") {
      const { trail } = this.applier;
      const { firstIndex, digests } = trail.stretch(
        toCount(body.value.firstIndex),
        toCount(body.value.lastIndex),
      );
      send(from, { case: "trailReply", value: { firstIndex: BigInt(firstIndex), digests } });
    }
  }

  hear(inquiry: Inquiry): void {
    this.alarms.heard(inquiry.alarms);
    this.verdicts.hear(inquiry);
    this.#followDispute();
  }

  testify(digestIndex: number): Testimony {
    const { sources, copiedByChoice, quarantine } = this.standing.facts;
    const { wantsRepair, repairIndex } = this.quarantine;
    const scrub = this.scrubber.latest;
    const { disputed, rebuilding } = this.standing;
    // The leader calls a scrub at once when the members that want one change, and so after each rebuild.
    const doubted = quarantine ? wantsRepair : !rebuilding && (sources.length > 0 || disputed);
    return create(TestimonySchema, {
      appliedIndex: BigInt(this.context.raft.log.appliedIndex),
      digestIndex: BigInt(digestIndex),
      digest: this.applier.trail.at(digestIndex),
      scrubIndex: BigInt(scrub?.header.index ?? 0),
      scrub: scrub?.hash,
      sources: [...sources],
      copiedByChoice,
      quarantined: quarantine !== undefined,
      trusted: quarantine?.trusted,
      wantsScrub: doubted,
      wantsRepair,
      rebuilding,
      repairIndex: BigInt(repairIndex),
      alarms: this.alarms.own,
    });
  }

  /** As `Examiner.trust`. Only the leader can. */
  trust(member: bigint): Promise<Decision> {
    return this.#currentExaminer()?.trust(member) ?? Promise.reject(new Unavailable("not-leader"));
  }

  #review(): void {
    this.verdicts.review();
    this.#followDispute();
  }

  /** Each member rebuilds its state once in a dispute, unless a majority speaks first. */
  #followDispute(): void {
    const { quarantined } = this.standing;
    if (quarantined && this.standing.rebuilding) this.rebuilder.end();
    const disputed = this.standing.disputed && !quarantined;
    if (disputed === this.#rebuiltForDispute) return;
    this.#rebuiltForDispute = disputed;
    if (disputed) this.rebuilder.begin();
    else if (this.#rebuiltFor.length === 0) this.rebuilder.end();
    this.availability.update();
  }

  /** The only voter is a majority by itself, but no likelier to be right than the member that differs from it. */
  #rebuildBeforeRepairs({ testimonies }: Examiner): void {
    const alone = this.context.raft.membership.voters.length === 1 && !this.standing.quarantined;
    const differing = alone
      ? [...testimonies].flatMap(([id, { quarantined }]) => (quarantined ? id : []))
      : [];
    const known = differing.every((id) => this.#rebuiltFor.includes(id));
    this.#rebuiltFor = differing;
    if (known) return;
    mark("integrity: the only voter checked itself");
    // A repair is sent from a scrub, and that must be of the state that is now checked.
    this.scrubber.forget();
    this.rebuilder.begin();
    this.availability.update();
  }

  #currentExaminer(): Examiner | undefined {
    const leader = this.context.raft.leadership;
    if (this.#examiner?.leader === leader) return this.#examiner;
    this.#examiner?.stop();
    this.#rebuiltFor = [];
    this.#examiner = leader && new Examiner(this.context, leader, this);
    return this.#examiner;
  }
}
