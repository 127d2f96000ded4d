import type { Facts, MemberFacts } from "../facts.js";
import { bySeverity, type Finding, type MemberSummary, type Report, verdictOf } from "../report.js";
import { judgeLag, judgeLeader, judgeReachability, judgeTolerance, judgeVersions } from "./consensus.js";
import { judgeDivergence } from "./divergence.js";
import { judgeElections, summariseElections } from "./elections.js";
import { judgeAccess, judgeAlarms, judgeQuota, judgeService } from "./health.js";
import { judgeIntegrity } from "./integrity.js";
import { judgeSessions } from "./sessions.js";

const JUDGES: readonly ((facts: Facts) => Iterable<Finding>)[] = [
  ...[judgeDivergence, judgeTolerance, judgeLeader, judgeAlarms, judgeIntegrity, judgeService],
  ...[judgeLag, judgeQuota, judgeVersions, judgeAccess, judgeReachability, judgeElections, judgeSessions],
];

export function judge(facts: Facts): Report {
  const findings = JUDGES.flatMap((each) => [...each(facts)]).sort(bySeverity);
  return {
    verdict: verdictOf(findings),
    engine: facts.engine,
    cluster: facts.cluster,
    comparedRevision: facts.comparison.revision ?? null,
    members: facts.members.map((member) => summarise(member, findings)),
    elections: summariseElections(facts),
    findings,
  };
}

function summarise({ id, name, role, seen }: MemberFacts, findings: readonly Finding[]): MemberSummary {
  return {
    ...{ name, id, role },
    leader: seen?.leader === id,
    verdict: verdictOf(findings.filter(({ members }) => members.includes(name))),
    endpoint: seen?.endpoint ?? null,
    version: seen?.version ?? null,
    index: seen?.late.indexMin ?? null,
    revision: seen?.late.revision ?? null,
    dataBytes: seen?.dataBytes ?? null,
    quotaBytes: seen?.quotaBytes ?? null,
  };
}
