// What Tenure's members have found by their own checks.
import { formatDuration } from "../../../base/duration.js";
import type { AlarmReport, IntegrityReport } from "../../../protocol/admin.js";
import type { DiskReport } from "../../../protocol/disk-report.js";
import type { Facts } from "../facts.js";
import type { Finding } from "../report.js";
import { counted, listOf, namesOf } from "./words.js";

/** "no-space" is left to the finding about the quota, which has the figures. */
const ALARMS: readonly { kind: AlarmReport["kind"]; says: string; next: string }[] = [
  {
    kind: "quarantined",
    says: "in quarantine for data that differs from the majority's, and serving no client",
    next: "Repair needs no operator. Run doctor again in a minute; if this is still so, read the member's log.",
  },
  {
    kind: "no-majority",
    says: "serving no client, in a disagreement about the data that no majority can settle",
    next: "Each first rebuilds its state from its own files, which may settle it. If not, bring back any voter that is down. Failing that, choose by the keys that differ: `tenure repair --trust NAME`.",
  },
  {
    kind: "repeated-repair",
    says: "in need of repair again and again",
    next: "Suspect the machine's memory or disk. Replace the member.",
  },
];

export function* judgeIntegrity(facts: Facts): Generator<Finding> {
  const alarms = facts.members.flatMap(({ id, seen }) => [
    ...(seen?.integrity?.alarms ?? []),
    ...(seen?.integrity?.quarantined ? [{ member: id, kind: "quarantined" }] : []),
  ]);
  for (const { kind, says, next } of ALARMS) {
    const members = namesOf(facts, [
      ...new Set(alarms.filter((alarm) => alarm.kind === kind).map(({ member }) => member)),
    ]);
    if (members.length === 0) continue;
    const message = `${listOf(members)} ${members.length === 1 ? "is" : "are"} ${says}.`;
    yield { code: kind, severity: "problem", members, message, next };
  }
  for (const { name, seen } of facts.members) {
    if (seen?.disk) yield* judgeDisk(name, seen.disk);
    if (seen?.integrity) yield* notesOn(name, seen.integrity, facts.members.length === 1);
  }
}

function* judgeDisk(name: string, { result, ageMs, catchingUp, alarm }: DiskReport): Generator<Finding> {
  const about = { members: [name], next: `Read the log of ${name}, and check its disk.` };
  if (result === "damaged" || catchingUp || alarm !== null) {
    const alarms = { "no-majority": "no majority can repair it", "repeated-repair": "that keeps happening" };
    const message = `${name} has found damage in its files, and ${alarm ? alarms[alarm] : "is being repaired"}.`;
    yield { ...about, code: "disk-damaged", severity: "problem", message };
  } else if (result === "could-not-check") {
    const message = `${name} could not check its files when it last tried, ${formatDuration(ageMs)} ago.`;
    yield { ...about, code: "disk-unchecked", severity: "unknown", message };
  }
}

/** Notes, because doctor compares the keys itself, and says so if it cannot. */
function* notesOn(
  name: string,
  { digest, scrub, copy, repairs, evidence }: IntegrityReport,
  alone: boolean,
): Generator<Finding> {
  const note = { severity: "note", members: [name] } as const;
  const missed = Object.entries({ "digest check": digest, scrub }).flatMap(([check, last]) =>
    last?.result === "could-not-compare"
      ? `${check} (index ${last.index}, ${formatDuration(last.ageMs)} ago)`
      : [],
  );
  if (missed.length > 0 && !alone) {
    const message = `${name} could not be compared with a majority in its last ${listOf(missed)}.`;
    const next = "That is usual while members are down or catching up. See that the next scrub agrees.";
    yield { ...note, code: "could-not-compare", message, next };
  }
  if (copy) {
    const message = `${name} caught up from another member's snapshot, so it is no second opinion yet.`;
    yield { ...note, code: "copy", message, next: "None: it counts again once a scrub agrees." };
  }
  if (repairs > 0 || evidence !== null) {
    // The count takes in repairs of files, which leave no report of a divergence.
    const what = evidence === null ? "had damaged files or a wrong state" : "differed from the majority";
    const message = `${name} has ${what} since it started, and has had ${counted(repairs, "repair")}.`;
    const next = `Find the cause in ${evidence === null ? "its log" : `${evidence}, on its machine`}.`;
    yield { ...note, code: "diverged-before", message, next };
  }
}
