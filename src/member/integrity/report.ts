import { formatDuration } from "../../base/duration.js";
import { hex } from "../../base/hex.js";
import type { AlarmReport, IntegrityReport } from "../../protocol/admin.js";
import { AlarmKind } from "../../protocol/generated/integrity_pb.js";
import { IN_DOUBT } from "../../protocol/inspect.js";
import { NOBODY } from "../../raft/message.js";
import type { Context } from "../context.js";
import { CHECKS } from "./checker.js";
import type { Integrity } from "./integrity.js";

const KINDS: ReadonlyMap<AlarmKind, AlarmReport["kind"]> = new Map([
  [AlarmKind.QUARANTINED, "quarantined"],
  [AlarmKind.NO_MAJORITY, "no-majority"],
  [AlarmKind.REPEATED_REPAIR, "repeated-repair"],
  [AlarmKind.NO_SPACE, "no-space"],
  [AlarmKind.DAMAGED_FILES, "damaged-files"],
]);

export function integrityOf(integrity: Integrity, repairs: number): IntegrityReport {
  const { status, checker, evidence, alarms } = integrity;
  return {
    quarantined: status.quarantined,
    copy: status.facts.sources.length > 0,
    repairs,
    digest: checker.latest("digest"),
    scrub: checker.latest("scrub"),
    evidence: evidence.path ?? null,
    alarms: alarms.all.flatMap(({ member, kind }) => {
      // A later release may know more kinds.
      const name = KINDS.get(kind);
      return name ? [{ member: hex(member), kind: name }] : [];
    }),
  };
}

/** The same in words, with what to do. */
export function troublesOf(
  context: Context,
  integrity: Integrity,
): { problems: string[]; warnings: string[] } {
  const { status, quarantine, checker, alarms, rebuilder } = integrity;
  const [problems, warnings]: [string[], string[]] = [[], []];
  if (status.facts.quarantine) {
    const next =
      quarantine.backoffMs > 0
        ? `Its repair waits ${formatDuration(Math.ceil(quarantine.backoffMs / 1000) * 1000)} more, as it had one before`
        : "It is repaired once a majority of voters agree. If too few are left, see `tenure repair --help`";
    problems.push(
      `quarantined: its state differed from the majority's at index ${status.facts.quarantine.index}. ${next}`,
    );
  }
  if (status.disputed) {
    const next = status.rebuilding
      ? "It is rebuilding its state from its own files, which may settle that"
      : "Start any voter that is down, or see what differs with `tenure doctor` and choose with `tenure repair --trust NAME`";
    problems.push(`${IN_DOUBT}: the voters' states differ, and no side is a majority. ${next}`);
    if (rebuilder.failure)
      warnings.push(`could not rebuild its state from its own files: ${rebuilder.failure}`);
  } else if (status.rebuilding) {
    problems.push(
      `${IN_DOUBT} while it rebuilds its state from its own files, as it is the only voter and another member differs`,
    );
  }
  if (alarms.own.includes(AlarmKind.REPEATED_REPAIR)) {
    warnings.push(
      `alarm: its state was repaired ${status.facts.recentRepairs} times in a row. Test or replace its memory, ` +
        "and see the evidence in its data directory",
    );
  }
  // With one voter or no leader nothing can be compared, and that is no news.
  const { membership, leader } = context.raft;
  for (const check of membership.voters.length > 1 && leader !== NOBODY ? CHECKS : []) {
    const latest = checker.latest(check);
    if (latest?.result !== "could-not-compare") continue;
    const what = check === "digest" ? "its digest" : "its state in the last scrub";
    warnings.push(`could not compare ${what} with a majority's, at index ${latest.index}`);
  }
  return { problems, warnings };
}
