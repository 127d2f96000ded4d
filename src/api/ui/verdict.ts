import { formatDuration } from "../../base/duration.js";
import type { ClusterView, Finding, MemberView, Verdict } from "../../protocol/dashboard.js";

const FINDINGS_MAX = 20;

export type Facts = Pick<ClusterView, "member" | "cluster" | "leader" | "tolerance" | "members"> & {
  readonly quorum: number;
};

/** Says in a line whether the cluster is well, and then what is wrong. `said` is what the members say of themselves. */
export function verdictOf(facts: Facts, said: readonly Finding[]): Verdict {
  const findings = fold([...facts.members.flatMap((each) => observationOf(each, facts)), ...said]);
  const [severity, headline, detail] = outageOf(facts) ?? serviceOf(facts, findings.length);
  return { severity, headline, detail, findings: findings.slice(0, FINDINGS_MAX) };
}

type Summary = [severity: Verdict["severity"], headline: string, detail: string];

function outageOf({ member, cluster, leader, tolerance, members, quorum }: Facts): Summary | undefined {
  const voters = members.filter(({ role }) => role === "voter");
  const raised = (kind: MemberView["alarms"][number]): boolean =>
    members.some(({ alarms }) => alarms.includes(kind));
  if (cluster === null)
    return ["critical", "The cluster has not formed", `${member} serves no client until it has.`];
  if (leader === null) {
    const reached = voters.filter(({ version }) => version !== null).length;
    const stopped = "No write succeeds here. While nobody leads, no lease expires.";
    if (reached >= quorum)
      return [
        "critical",
        "No leader",
        `${reached} of ${voters.length} voters answer, enough to elect one. ${stopped}`,
      ];
    return [
      "critical",
      "No quorum",
      `${member} reaches ${reached} of ${voters.length} voters, and ${quorum} are needed. ${stopped} ` +
        `Start the others, or if ${member} is cut off, look at their dashboards.`,
    ];
  }
  if (raised("no-majority"))
    return [
      "critical",
      "The members' data differs",
      "No side is a majority, so no client is served and no lease expires. Unless the members' own files settle " +
        "it, start any voter that is down, or choose one.",
    ];
  if (tolerance !== null && tolerance < 0) {
    const healthy = `${quorum + tolerance} of ${voters.length} voters are healthy, and ${quorum} are needed.`;
    return ["critical", "Too few healthy voters", `${leader} still leads, but only ${healthy}`];
  }
  if (raised("no-space"))
    return [
      "critical",
      "The store is full",
      "Writes that add data are refused. Renewals and deletes still work.",
    ];
  return undefined;
}

function serviceOf({ member, leader, tolerance, members, quorum }: Facts, findings: number): Summary {
  if (tolerance === null)
    return ["warning", "Health unknown", `${leader} leads, but has not told ${member} how the members are.`];
  const voters = members.filter(({ role }) => role === "voter").length;
  const margin =
    tolerance === 0
      ? "The cluster stops if one fails."
      : `The cluster can lose ${tolerance} and still serve.`;
  const detail =
    voters === 1
      ? `${leader} is the only voter, so the cluster stops if it fails.`
      : `${quorum + tolerance} of ${voters} voters are healthy, and ${leader} leads. ${margin}`;
  const unwell = members.filter(({ health }) => health !== "healthy").map(({ name }) => name);
  if (unwell.length > 0) return ["warning", `Serving without ${unwell.join(", ")}`, detail];
  return findings > 0 ? ["warning", "Serving, with warnings", detail] : ["good", "Healthy", detail];
}

/** What a member cannot say of itself. */
function observationOf(
  { name, health, lag, silentMs, version, alarms }: MemberView,
  facts: Facts,
): Finding[] {
  const finding = (severity: Finding["severity"], text: string): Finding[] => [
    { severity, members: [name], text },
  ];
  if (health === "not-started") return finding("warning", "has not started yet");
  if (health === "behind")
    return finding("warning", `is behind the leader${lag === null ? "" : ` by ${lag} entries`}`);
  if (health !== "silent")
    return version === null && alarms.length > 0 ? finding("warning", `alarm: ${alarms.join(", ")}`) : [];
  const silence =
    silentMs === null
      ? `no answer to ${facts.member}`
      : `no answer to the leader for ${formatDuration(Math.floor(silentMs / 1000) * 1000)}`;
  return finding("critical", `${silence}. Check the process, its disk and the network`);
}

/** One line for what several members have in common. */
function fold(findings: readonly Finding[]): Finding[] {
  const byText = new Map<string, Finding>();
  for (const finding of findings) {
    const members = [...(byText.get(finding.text)?.members ?? []), ...finding.members];
    byText.set(finding.text, { ...finding, members });
  }
  return [...byText.values()].sort(
    (a, b) => Number(b.severity === "critical") - Number(a.severity === "critical"),
  );
}
