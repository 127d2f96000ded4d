import type { Facts } from "../facts.js";
import type { Finding } from "../report.js";
import { listOf, namesOf } from "./words.js";

const QUOTA_NEARLY_FULL = 0.8;

const FREE_SPACE = {
  tenure: "Delete keys, or raise --quota-backend-bytes on every member.",
  etcd: "Delete keys, then `etcdctl compact` and `etcdctl defrag`, or raise --quota-backend-bytes.",
};

export function* judgeAccess({ members }: Facts): Generator<Finding> {
  for (const { name, denied, unreachable, seen } of members) {
    const read = seen?.read;
    const reason = denied ? unreachable : typeof read === "object" && read.denied ? read.reason : undefined;
    if (reason === undefined) continue;
    const message = `${name} would not let doctor read: ${reason}.`;
    const next = "Give --user, or a certificate, of a user with the role root.";
    yield { code: "denied", severity: "unknown", members: [name], message, next };
  }
}

/** What each member says of itself, and whether it serves. */
export function* judgeService({ members }: Facts): Generator<Finding> {
  for (const { id, name, seen } of members) {
    // Quarantine and a dispute have findings of their own.
    const disputed = seen?.integrity?.alarms.some(
      ({ member, kind }) => member === id && kind === "no-majority",
    );
    if (!seen || seen.integrity?.quarantined || disputed) continue;
    const { read, problems, warnings } = seen;
    const about = {
      members: [name],
      next: `Read the log of ${name}, and keep clients off it until it serves.`,
    };
    if ((typeof read === "object" && !read.denied) || problems.length > 0) {
      const reasons = problems.length === 0 && typeof read === "object" ? [read.reason] : problems;
      yield {
        ...about,
        code: "not-serving",
        severity: "problem",
        message: `${name} does not serve: ${reasons.join("; ")}.`,
      };
    }
    // A full quota has a finding of its own.
    for (const warning of warnings.filter((text) => !text.includes("--quota-backend-bytes"))) {
      yield {
        ...about,
        code: "warning",
        severity: "note",
        message: `${name} warns: ${warning}.`,
        next: `Read the log of ${name}.`,
      };
    }
  }
}

export function* judgeAlarms(facts: Facts): Generator<Finding> {
  const alarms = facts.members.flatMap(({ seen }) => seen?.alarms ?? []);
  for (const type of new Set(alarms.map((alarm) => alarm.type))) {
    const members = namesOf(facts, [
      ...new Set(alarms.filter((alarm) => alarm.type === type).map(({ member }) => member)),
    ]);
    const remedy = type === "NOSPACE" ? FREE_SPACE.etcd : "Replace the member whose data differs.";
    yield {
      code: "alarm",
      severity: "problem",
      members,
      message: `The alarm ${type} is raised for ${listOf(members)}, so the cluster refuses writes.`,
      next: `${remedy} Then \`etcdctl alarm disarm\`.`,
    };
  }
}

export function* judgeQuota({ members, engine }: Facts): Generator<Finding> {
  for (const { name, seen } of members) {
    if (!seen) continue;
    const { dataBytes, quotaBytes } = seen;
    if (quotaBytes === undefined) {
      const message = `The quota of ${name} is not known: ${seen.endpoint}/metrics does not give it.`;
      yield {
        code: "quota-unknown",
        severity: "unknown",
        members: [name],
        message,
        next: "Let doctor reach that page.",
      };
      // To etcd, a quota below 0 is none.
    } else if (quotaBytes > 0 && dataBytes >= QUOTA_NEARLY_FULL * quotaBytes) {
      const full = dataBytes >= quotaBytes;
      yield {
        code: full ? "quota-full" : "quota-nearly-full",
        severity: "problem",
        members: [name],
        message:
          `${name} holds ${dataBytes} bytes, ${Math.floor((100 * dataBytes) / quotaBytes)}% of its quota of ` +
          `${quotaBytes}. Writes that add data ${full ? "are refused" : "will be refused at 100%"}.`,
        next: FREE_SPACE[engine ?? "etcd"],
      };
    }
  }
}
