import { electionsOmitted, foreignEndpoint } from "../findings.js";
import { listOf } from "../judge/words.js";
import { bySeverity, type Finding, type MemberSummary, type Report, verdictOf } from "../report.js";
import type { Facts, Peer } from "./facts.js";
import {
  agentsOf,
  judgeIds,
  judgeOthers,
  judgeTolerance,
  judgeVersions,
  judgeVotes,
  nameOf,
  toleranceOf,
  versionOf,
} from "./servers.js";
import { judgeSessions } from "./sessions.js";

const JUDGES = [
  judgeVotes,
  judgeIds,
  judgeTolerance,
  judgeOthers,
  judgeVersions,
  judgeSessions,
  judgeReachability,
];

const NEXT = {
  "bad-endpoint":
    "Check --endpoints, which must name the HTTP port, and that the agent runs and reaches its servers.",
  denied: "Give an ACL token that may read operator, and every node, session and key.",
  unread: "Run doctor again, or through another agent.",
};

export function judge(facts: Facts): Report {
  const findings = JUDGES.flatMap((each) => [...each(facts)]).sort(bySeverity);
  return {
    verdict: verdictOf(findings),
    engine: "consul",
    cluster: facts.agents.find(({ Tags }) => Tags.dc)?.Tags.dc ?? null,
    comparedRevision: null,
    failureTolerance: toleranceOf(facts),
    members: facts.peers
      .map((peer) => summarise(facts, peer, findings))
      .sort((a, b) => a.name.localeCompare(b.name)),
    elections: facts.elections,
    findings,
  };
}

function* judgeReachability(facts: Facts): Generator<Finding> {
  for (const { code, what, reason } of facts.failures)
    yield {
      code,
      severity: "unknown",
      members: [],
      message: `Could not read ${what}: ${reason}.`,
      next: NEXT[code],
    };
  for (const endpoint of facts.foreign)
    yield foreignEndpoint(`${endpoint} knows none of this cluster's servers.`);
  const members = facts.peers.filter((peer) => agentsOf(facts, peer).length === 0).map(nameOf);
  if (members.length > 0) {
    const message = `Gossip does not show ${listOf(members)}, so marks, ids and versions were not checked there.`;
    const next = "With ACLs on, give a token that may read every node. Otherwise see `consul members`.";
    yield { code: "unread", severity: "unknown", members, message, next };
  }
  if (facts.electionsOmitted > 0)
    yield electionsOmitted(facts.electionsOmitted, "Ask for one with `tenure leader`.");
}

function summarise(facts: Facts, peer: Peer, findings: readonly Finding[]): MemberSummary {
  const name = nameOf(peer);
  const [agent] = agentsOf(facts, peer);
  const health = facts.health.find(({ ID }) => ID === peer.ID);
  const verdict = verdictOf(findings.filter(({ members }) => members.includes(name)));
  return {
    ...{ name, id: peer.ID, role: peer.Voter ? "voter" : "non-voter", leader: peer.Leader },
    verdict: verdict === "healthy" && !health?.Healthy ? "unknown" : verdict,
    ...{ endpoint: null, version: (agent && versionOf(agent)) ?? null, index: health?.LastIndex ?? null },
    ...{ revision: null, dataBytes: null, quotaBytes: null },
  };
}
