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
import type { Storage } from "../../storage/storage.js";
import type { Applier } from "../applier.js";
import type { Context } from "../context.js";
import type { DiskCare } from "../disk/care.js";
import type { Health } from "../membership/health.js";
import { type Body, toCount } from "../peers/codec.js";
import type { Formation } from "../peers/formation.js";
import type { Rider } from "../peers/post.js";
import type { Arrival } from "../snapshots/receiver.js";
import type { SnapshotSender } from "../snapshots/sender.js";
import { Unavailable } from "../unavailable.js";
import { Alarms } from "./alarms.js";
import { Donor } from "./donor.js";
import { Evidence } from "./evidence.js";
import { type Decision, Examiner } from "./examiner.js";
import { Quarantine } from "./quarantine.js";
import { Rebuilder } from "./rebuilder.js";
import { Scrubber } from "./scrubber.js";
import type { Standing } from "./standing.js";
import { Verdicts } from "./verdicts.js";

interface Parts {
  readonly applier: Applier;
  readonly storage: Storage;
  readonly formation: Formation;
  readonly standing: Standing;
  readonly sender: SnapshotSender;
  readonly health: Health;
  readonly disk: DiskCare;
  /** Called when a quarantine or a doubt may have begun or ended. */
  changed(): void;
}

/** Keeps a member's state the same as the majority's. This joins the parts, and speaks for them to the peers. */
export class Integrity {
  readonly standing: Standing;
  readonly quarantine: Quarantine;
  readonly verdicts: Verdicts;
  readonly evidence: Evidence;
  readonly alarms: Alarms;
  readonly rebuilder: Rebuilder;
  readonly #context: Context;
  readonly #parts: Parts;
  readonly #scrubber: Scrubber;
  readonly #donor: Donor;
  #examiner: Examiner | undefined;
  /** The leader's question, until it has been answered. */
  #askedIndex: number | undefined;
  /** Whether the state has been held against the files for the dispute at hand. */
  #rebuiltForDispute = false;
  /** As the only voter: the quarantined members for which it has done that. */
  #rebuiltFor: readonly bigint[] = [];

  constructor(context: Context, parts: Parts) {
    const { applier, storage, formation, standing, sender, changed } = parts;
    const scrubber = new Scrubber(context, () => this.#review());
    const evidence = new Evidence(context, { applier, storage, scrubber });
    const quarantine = new Quarantine(context, { applier, standing, scrubber, evidence, changed });
    this.#context = context;
    this.#parts = parts;
    this.#scrubber = scrubber;
    this.#donor = new Donor(context, sender);
    this.standing = standing;
    this.evidence = evidence;
    this.quarantine = quarantine;
    this.verdicts = new Verdicts(context, { applier, standing, scrubber, evidence, quarantine });
    this.alarms = new Alarms(context, { applier, standing, disk: parts.disk });
    this.rebuilder = new Rebuilder(context, {
      applier,
      storage,
      formation,
      standing,
      scrubber,
      evidence,
      quarantine,
    });
  }

  get scrubbedAtMs(): number {
    return this.verdicts.scrubbedAtMs;
  }

  /** A scrub's entry has just been applied. */
  scrub({ index, term }: Position, configurationVersion: bigint): void {
    const configuration = this.#context.raft.log.configurations.at(index);
    // One that is slower than the majority must finish some scrub, or it would never be checked.
    if (this.#scrubber.busy && this.verdicts.awaitsOwnScrub && !this.quarantine.active) return;
    if (configuration.version !== configurationVersion) return;
    this.#scrubber.begin({ index, term, configuration }, this.#parts.applier.state.freeze());
    this.quarantine.aim();
  }

  tick(): void {
    this.standing.tick();
    this.#scrubber.tick(this.#currentExaminer()?.scrubbing ?? false);
    this.#review();
    this.quarantine.tick();
    this.evidence.tick();
    const examiner = this.#currentExaminer();
    if (examiner === undefined) return;
    this.#rebuildBeforeRepairs(examiner);
    const repairing = !this.standing.rebuilding && this.#donor.serve(examiner, this.#scrubber.latest);
    examiner.tick(!repairing && !this.#scrubber.busy);
    for (const [id, { quarantined, rebuilding, alarms }] of examiner.testimonies)
      this.#parts.health.testified(id, quarantined || rebuilding || alarms.includes(AlarmKind.NO_MAJORITY));
  }

  stop(): void {
    this.#scrubber.stop();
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
    const { raft, send } = this.#context;
    const current = toCount(term) === raft.term;
    if (inquiry && current) {
      this.#askedIndex = toCount(inquiry.digestIndex);
      this.hear(inquiry);
    }
    if (testimony && current) this.#currentExaminer()?.heard(from, testimony);
    if (body.case === "disarm") this.alarms.disarmOwn();
    else if (body.case === "trailReply") this.evidence.heard(body.value);
    else if (body.case === "trailRequest") {
      const { trail } = this.#parts.applier;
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
    const scrub = this.#scrubber.latest;
    const { disputed, rebuilding } = this.standing;
    // The leader calls a scrub at once when the members that want one change, and so after each rebuild.
    const doubted = quarantine ? wantsRepair : !rebuilding && (sources.length > 0 || disputed);
    return create(TestimonySchema, {
      appliedIndex: BigInt(this.#context.raft.log.appliedIndex),
      digestIndex: BigInt(digestIndex),
      digest: this.#parts.applier.trail.at(digestIndex),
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

  /** Takes a whole snapshot from the leader. `install` says whether one to catch up from became the state. */
  async take(arrival: Arrival, install: () => boolean): Promise<void> {
    const { header, writer, sources, vouchedHash } = arrival;
    if (vouchedHash !== undefined) return this.quarantine.repair(arrival, vouchedHash);
    await this.standing.expectCopy(sources);
    await writer.commit();
    if (!install()) return;
    mark("integrity: became a copy");
    if (this.standing.disputed) {
      const words =
        "fell too far behind during a dispute, and now has the leader's state in place of its own";
      this.#context.logger.error({ index: header.index }, words);
    }
    this.#scrubber.forget();
    this.standing.replaced(sources, "catch-up");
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
    const { active: quarantined } = this.quarantine;
    if (quarantined && this.standing.rebuilding) this.rebuilder.end();
    const disputed = this.standing.disputed && !quarantined;
    if (disputed === this.#rebuiltForDispute) return;
    this.#rebuiltForDispute = disputed;
    if (disputed) this.rebuilder.begin();
    else if (this.#rebuiltFor.length === 0) this.rebuilder.end();
    this.#parts.changed();
  }

  /** The only voter is a majority by itself, but no likelier to be right than the member that differs from it. */
  #rebuildBeforeRepairs({ testimonies }: Examiner): void {
    const alone = this.#context.raft.membership.voters.length === 1 && !this.quarantine.active;
    const differing = alone
      ? [...testimonies].flatMap(([id, { quarantined }]) => (quarantined ? id : []))
      : [];
    const known = differing.every((id) => this.#rebuiltFor.includes(id));
    this.#rebuiltFor = differing;
    if (known) return;
    mark("integrity: the only voter checked itself");
    // A repair is sent from a scrub, and that must be of the state that is now checked.
    this.#scrubber.forget();
    this.rebuilder.begin();
    this.#parts.changed();
  }

  #currentExaminer(): Examiner | undefined {
    const leader = this.#context.raft.leadership;
    if (this.#examiner?.leader === leader) return this.#examiner;
    this.#examiner?.stop();
    this.#rebuiltFor = [];
    this.#examiner = leader && new Examiner(this.#context, leader, this);
    return this.#examiner;
  }
}
