// Who votes, who leads, and how many may fail.
import { mixedVersions, noTolerance } from "../findings.js";
import { counted, listOf } from "../judge/words.js";
import type { Finding } from "../report.js";
import { type Agent, type Facts, type Peer, STATUS } from "./facts.js";

/** One that has left is only waiting to be forgotten. */
function present({ agents }: Facts): Agent[] {
  return agents.filter(({ Status }) => Status !== STATUS.left);
}

/** More than one, if a node came back under another name. */
export function agentsOf(facts: Facts, { ID }: Peer): Agent[] {
  return present(facts).filter(({ Tags }) => Tags.id === ID);
}

export function nameOf({ Node, Address }: Peer): string {
  return Node === "(unknown)" ? Address : Node;
}

export function versionOf({ Tags }: Agent): string | undefined {
  return Tags.build?.split(":")[0];
}

/** Raft holds the vote, and gossip the mark that a server should have none. Nothing makes them agree. */
export function* judgeVotes(facts: Facts): Generator<Finding> {
  for (const peer of facts.peers) {
    const name = nameOf(peer);
    const marked = agentsOf(facts, peer).some(
      ({ Tags }) => Tags.nonvoter === "1" || Tags.read_replica === "1",
    );
    const leads = peer.Leader && (marked || !peer.Voter);
    if (!leads && !(marked && peer.Voter)) continue;
    yield {
      code: leads ? "learner-leads" : "non-voter-votes",
      severity: "problem",
      members: [name],
      message: `${name} is ${marked ? "marked" : "listed"} as a non-voter, but ${leads ? "it leads" : "it has a vote, and can be elected"}.`,
      next: `Run \`consul leave\` on ${name}. Bring it back only as a voter, or once every server runs an edition that knows the mark.`,
    };
  }
}

export function* judgeIds(facts: Facts): Generator<Finding> {
  const byId = new Map<string, Agent[]>();
  for (const agent of present(facts)) {
    const { id } = agent.Tags;
    if (id) byId.set(id, [...(byId.get(id) ?? []), agent]);
  }
  for (const [id, agents] of byId) {
    if (agents.length < 2) continue;
    const states = agents.map(
      ({ Name, Status }) => `${Name} (${Status === STATUS.alive ? "alive" : "failed"})`,
    );
    yield {
      code: "duplicate-id",
      severity: "problem",
      members: agents.map(({ Name }) => Name),
      message: `${listOf(states)} have the one id ${id}, so Consul may act on the wrong one's role or health.`,
      next: "Run `consul force-leave -prune` on a name that is gone. If both run, give one a new node_id.",
    };
  }
}

export function* judgeVersions(facts: Facts): Generator<Finding> {
  const servers = facts.peers.flatMap((peer) => agentsOf(facts, peer));
  const versions = servers.map((agent) => ({ name: agent.Name, version: versionOf(agent) }));
  yield* mixedVersions(
    "servers",
    versions,
    "Finish the upgrade, one server at a time, and run one edition on all.",
  );
}

/** Undefined if neither gossip nor autopilot has said enough. */
function works(facts: Facts, peer: Peer): boolean | undefined {
  const agents = agentsOf(facts, peer);
  if (agents.length > 0 && !agents.some(({ Status }) => Status === STATUS.alive)) return false;
  return facts.health.find(({ ID }) => ID === peer.ID)?.Healthy;
}

/** How many more voters may fail. Null if that is not known. */
export function toleranceOf(facts: Facts): number | null {
  const states = facts.peers.filter(({ Voter }) => Voter).map((peer) => works(facts, peer));
  if (!facts.hasLeader || states.length === 0 || states.includes(undefined)) return null;
  return Math.max(0, states.filter(Boolean).length - (Math.floor(states.length / 2) + 1));
}

export function* judgeTolerance(facts: Facts): Generator<Finding> {
  const voters = facts.peers.filter(({ Voter }) => Voter);
  const members = voters.filter((peer) => works(facts, peer) === false).map(nameOf);
  const tolerance = toleranceOf(facts);
  const takes = tolerance === null ? "" : `, so the cluster can take ${counted(tolerance, "more failure")}`;
  const expected = Math.max(0, ...present(facts).map(({ Tags }) => Number(Tags.expect) || 0));
  if (facts.hasLeader === false) {
    const message = "No endpoint reaches a leader that has a quorum.";
    const next = "Start the servers that are down, and check the network between them.";
    yield { code: "no-quorum", severity: "problem", members, message, next };
  } else if (members.length > 0) {
    const message = `Only ${voters.length - members.length} of ${voters.length} voters are healthy${takes}.`;
    const next = `Stop no other server. Bring back ${listOf(members)}, or replace what is lost for good.`;
    yield { code: "tolerance-lost", severity: "problem", members, message, next };
  } else if (voters.length === 0 && facts.failures.length > 0) {
    return;
  } else if (tolerance === null) {
    const message = "Autopilot has not said whether every voter is healthy.";
    yield {
      code: "tolerance-unknown",
      severity: "unknown",
      members,
      message,
      next: "Stop no server, and run doctor again.",
    };
  } else if (voters.length < expected) {
    const message = `Only ${counted(voters.length, "voter")} of the ${expected} in bootstrap_expect remain${takes}.`;
    const next = "Autopilot removes a dead server without a word. Replace it, or lower bootstrap_expect.";
    yield { code: "tolerance-lost", severity: "problem", members, message, next };
  } else if (voters.length < 3) yield noTolerance(voters.length);
}

/** The servers that failure tolerance does not count: those with no vote, and those outside Raft. */
export function* judgeOthers(facts: Facts): Generator<Finding> {
  const found = (name: string, what: string): Finding => ({
    code: "not-serving",
    severity: "problem",
    members: [name],
    message: `${name} ${what}.`,
    next: "See its log. If it is gone for good, run `consul force-leave` on it.",
  });
  for (const peer of facts.peers) {
    if (!peer.Voter && works(facts, peer) === false)
      yield found(nameOf(peer), "has no vote, and is failed or unhealthy");
  }
  for (const { Name, Tags } of facts.peers.length > 0 ? present(facts) : []) {
    if (Tags.role === "consul" && !facts.peers.some(({ ID }) => ID === Tags.id))
      yield found(Name, "is a server in gossip, but is not in Raft's configuration");
  }
}
