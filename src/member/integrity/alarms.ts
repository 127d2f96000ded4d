import { sleep } from "../../base/clock.js";
import { type Alarm, AlarmKind } from "../../protocol/generated/integrity_pb.js";
import type { Applier } from "../applier.js";
import type { Context } from "../context.js";
import type { DiskScrubber } from "../disk/scrubber.js";
import { recordIn } from "../membership/edits.js";
import { REQUEST_TIMEOUT_MS, RESEND_AFTER_MS } from "../settings.js";
import { Unavailable } from "../unavailable.js";
import type { IntegrityStatus } from "./status.js";

const REPEATED_FROM_REPAIRS = 2;

export type Raised = Pick<Alarm, "member" | "kind">;

/** An alarm is a member's own report of its condition, which the leader passes round. It blocks nothing. */
export class Alarms {
  #heard: readonly Raised[] = [];

  constructor(
    private readonly context: Context,
    private readonly applier: Applier,
    private readonly status: IntegrityStatus,
    private readonly disk: DiskScrubber,
  ) {}

  get own(): AlarmKind[] {
    const { applier, status, disk } = this;
    const kinds: AlarmKind[] = [];
    if (status.facts.quarantine) kinds.push(AlarmKind.QUARANTINED);
    if (status.disputed) kinds.push(AlarmKind.NO_MAJORITY);
    if (status.facts.recentRepairs >= REPEATED_FROM_REPAIRS) kinds.push(AlarmKind.REPEATED_REPAIR);
    if (applier.state.liveBytes >= this.context.settings.quotaBytes) kinds.push(AlarmKind.NO_SPACE);
    if (disk.report.alarm) kinds.push(AlarmKind.DAMAGED_FILES);
    return kinds;
  }

  get all(): Raised[] {
    const { id, raft } = this.context;
    const others = this.#heard.filter(
      ({ member }) => member !== id && recordIn(raft.membership.configuration, member),
    );
    return [...this.own.map((kind) => ({ member: id, kind })), ...others];
  }

  heard(alarms: readonly Raised[]): void {
    this.#heard = alarms;
  }

  /** Ends a member's alarm for repeated repair, and its back-off. The others last as long as their causes. */
  async disarm(member: bigint): Promise<void> {
    const { id, clock, send } = this.context;
    if (member === id) return this.disarmOwn();
    const endMs = clock.monotonicMs() + REQUEST_TIMEOUT_MS;
    while (this.all.some((alarm) => alarm.member === member && alarm.kind === AlarmKind.REPEATED_REPAIR)) {
      if (clock.monotonicMs() >= endMs) throw new Unavailable("timeout");
      send(member, { case: "disarm", value: {} });
      await sleep(clock, RESEND_AFTER_MS);
    }
  }

  disarmOwn(): void {
    const { status } = this;
    if (status.facts.recentRepairs === 0) return;
    status.change({ recentRepairs: 0 });
    this.context.logger.info({}, "an operator has disarmed the alarm for repeated repair");
  }
}
