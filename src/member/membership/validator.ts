import { mark } from "../../base/coverage.js";
import type { Configuration } from "../../protocol/generated/configuration_pb.js";
import type { Leader } from "../../raft/leader.js";
import { Membership } from "../../raft/membership.js";
import type { Context } from "../context.js";
import type { ChangeReason, EventRecorder } from "../timeline/recorder.js";
import { ChangeRefused, labelOf } from "./edits.js";
import type { Health } from "./health.js";

/** Refusals are remembered, so that a late copy of a refused request is not granted after all. */
const REFUSALS_MAX = 1000;
const REQUESTED: ChangeReason = {
  kind: "membership",
  reason: "an operator or the member itself asked for it",
};

/** The leader's side of a change of membership: it makes only those that leave a working quorum. */
export class ChangeValidator {
  readonly #refusals = new Map<bigint, ChangeRefused>();
  #busy = false;

  constructor(
    private readonly context: Context,
    private readonly health: Health,
    private readonly events: EventRecorder,
  ) {}

  /**
   * Resolves to a refusal, or to nothing: the change is then in the log, or is not this member's to decide
   * just now. Whoever asked learns which from the log, and asks again meanwhile.
   */
  async consider(
    id: bigint,
    configuration: Configuration,
    stillDue = (): boolean => true,
    why = REQUESTED,
  ): Promise<ChangeRefused | undefined> {
    const { raft, id: self } = this.context;
    const next = new Membership(self, configuration);
    const leader = this.#leaderFor(next);
    if (leader === undefined || this.#busy || this.#refusals.has(id)) return leader && this.#refusals.get(id);

    const current = raft.membership;
    if (next.voters.length === current.voters.length) return void this.#make(leader, next, why);
    this.#busy = true;
    const healthy = await this.health.survey();
    this.#busy = false;
    if (healthy === undefined || this.#leaderFor(next) !== leader || !stillDue()) return undefined;

    const refusal = reason(current, next, healthy);
    if (refusal === undefined) return void this.#make(leader, next, why);
    mark("membership: change refused");
    this.#refusals.set(id, refusal);
    for (const oldest of this.#refusals.keys()) {
      if (this.#refusals.size <= REFUSALS_MAX) break;
      this.#refusals.delete(oldest);
    }
    return refusal;
  }

  #leaderFor(next: Membership): Leader | undefined {
    const { leadership: leader, membership, standsAside } = this.context.raft;
    return leader?.mayReconfigure && !standsAside && membership.mayBecome(next) ? leader : undefined;
  }

  #make(leader: Leader, next: Membership, why: ChangeReason): void {
    const { id, raft, logger, wake } = this.context;
    wake();
    if (next.isVoter(id)) {
      this.events.decided(raft.membership.configuration, next.configuration, why);
      leader.reconfigure(next.configuration);
      return;
    }
    const successor = leader.bestSuccessor();
    if (successor === undefined) return;
    mark("membership: leader handed over before losing its vote");
    logger.info({}, "hands over, as it is to lose its vote");
    leader.handOverTo(successor);
  }
}

function reason(
  current: Membership,
  next: Membership,
  healthy: ReadonlySet<bigint>,
): ChangeRefused | undefined {
  const unwell = next.configuration.members.filter(({ id }) => next.isVoter(id) && !healthy.has(id));
  const newcomer = unwell.find(({ id }) => !current.isVoter(id));
  if (newcomer) {
    const why = newcomer.incarnation === 0n ? "has not started" : "does not answer or has not caught up";
    return new ChangeRefused(
      "behind",
      `${labelOf(newcomer)} ${why}. Try again once \`tenure status\` shows it healthy`,
    );
  }
  if (next.hasQuorum((id) => healthy.has(id))) return undefined;
  return new ChangeRefused(
    "quorum",
    `that would lose quorum: of the ${next.voters.length} voters left, ${next.quorum} must work, and only ` +
      `${next.voters.length - unwell.length} do. Bring back or remove ${unwell.map(labelOf).join(", ")} first`,
  );
}
