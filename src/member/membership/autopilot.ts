import { equals } from "@bufbuild/protobuf";
import { mark } from "../../base/coverage.js";
import { formatDuration } from "../../base/duration.js";
import { type Random, randomId } from "../../base/random.js";
import {
  type Configuration,
  ConfigurationSchema,
  type MemberRecord,
  Promotion,
  Role,
} from "../../protocol/generated/configuration_pb.js";
import type { Context } from "../context.js";
import type { EventRecorder } from "../timeline/recorder.js";
import { type Edit, labelOf, promoteLearner, remove } from "./edits.js";
import type { Health } from "./health.js";
import type { ChangeValidator } from "./validator.js";

/** The autopilot never takes a cluster below this. Only an operator may. */
export const VOTERS_FLOOR = 3;
const RETRY_AFTER_MS = 1000;

interface Decision {
  readonly member: MemberRecord;
  readonly action: "promotes" | "removes";
  readonly edit: Edit;
  readonly evidence: object;
  readonly reason: string;
}

/**
 * Promotes learners that have proved themselves and removes members that have long been silent. It changes
 * the configuration and nothing else: no lease belongs to a member, so no removal can end one.
 */
export class Autopilot {
  /** Silent members that are kept for the floor's sake. Each is logged once. */
  #kept = new Set<bigint>();
  #notBeforeMs = 0;

  constructor(
    private readonly context: Context,
    private readonly health: Health,
    private readonly validator: ChangeValidator,
    private readonly events: EventRecorder,
    private readonly random: Random,
  ) {}

  tick(): void {
    const { raft, clock, fail } = this.context;
    if (!raft.leadership?.mayReconfigure || clock.monotonicMs() < this.#notBeforeMs) return;
    const { configuration } = raft.membership;
    // Replacing a voter comes before removing one.
    const decision = this.#promotion(configuration) ?? this.#removal(configuration);
    if (decision === undefined) return;
    this.#notBeforeMs = clock.monotonicMs() + RETRY_AFTER_MS;
    this.#carryOut(decision, configuration).catch(fail);
  }

  #promotion({ members }: Configuration): Decision | undefined {
    for (const member of members) {
      if (member.role !== Role.LEARNER || member.promotion === Promotion.BY_OPERATOR) continue;
      const neededMs = member.promotion === Promotion.WHEN_STABLE ? this.context.settings.stableAfterMs : 0;
      const caughtUpForMs = this.health.healthyMs(member.id);
      if (caughtUpForMs <= neededMs) continue;
      return {
        member,
        action: "promotes",
        edit: promoteLearner(member.id),
        evidence: { caughtUpForMs, neededMs },
        reason: `it had kept up with the leader for ${formatDuration(caughtUpForMs)}`,
      };
    }
    return undefined;
  }

  #removal({ members }: Configuration): Decision | undefined {
    const { raft, settings, logger } = this.context;
    const { deadAfterMs } = settings;
    const voters = raft.membership.voters.length;
    const silent = members.filter(({ id }) => deadAfterMs > 0 && this.health.silentMs(id) > deadAfterMs);
    const evidenceOn = ({ id }: MemberRecord): object => ({
      silentMs: this.health.silentMs(id),
      deadAfterMs,
      voters,
    });

    const kept = silent.filter(({ role }) => role === Role.VOTER && voters <= VOTERS_FLOOR);
    for (const member of kept.filter(({ id }) => !this.#kept.has(id))) {
      mark("autopilot: kept a silent voter");
      logger.warn(
        { peer: labelOf(member), ...evidenceOn(member) },
        `autopilot keeps a silent voter, as it never goes below ${VOTERS_FLOOR}; restart or replace that member`,
      );
      const reason = `${this.#silenceOf(member)}, but the autopilot never goes below ${VOTERS_FLOOR} voters`;
      this.events.record("autopilot", "was kept", reason, labelOf(member));
    }
    this.#kept = new Set(kept.map(({ id }) => id));

    const member = silent.find((each) => !kept.includes(each));
    if (member === undefined) return undefined;
    const reason = `${this.#silenceOf(member)}, and the limit is ${formatDuration(deadAfterMs)}`;
    return { member, action: "removes", edit: remove(member.id), evidence: evidenceOn(member), reason };
  }

  #silenceOf({ id }: MemberRecord): string {
    return `it had been silent for ${formatDuration(this.health.silentMs(id))}`;
  }

  async #carryOut(decision: Decision, configuration: Configuration): Promise<void> {
    const { member, action, edit, evidence, reason } = decision;
    const { raft, logger, settings } = this.context;
    const next = edit(configuration);
    // The member may speak up while the validator takes its survey.
    const stillDue = (): boolean =>
      action === "promotes" || this.health.silentMs(member.id) > settings.deadAfterMs;
    await this.validator.consider(randomId(this.random), next, stillDue, { kind: "autopilot", reason });
    if (!equals(ConfigurationSchema, raft.membership.configuration, next)) return;
    mark(action === "promotes" ? "autopilot: promoted a learner" : "autopilot: removed a member");
    logger.info({ peer: labelOf(member), term: raft.term, ...evidence }, `autopilot ${action} a member`);
  }
}
