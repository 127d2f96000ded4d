import { expect, test } from "vitest";
import { judge } from "./judge.js";

/** Three healthy servers, of which a leads, after `change` has had its way with them. */
function examine(change) {
  const names = ["a", "b", "c"];
  const facts = {
    ...{ hasLeader: true, sessions: [], elections: [], electionsOmitted: 0, foreign: [], failures: [] },
    peers: names.map((ID) => ({ ID, Node: ID, Address: ID, Leader: ID === "a", Voter: true })),
    agents: names.map((id) => ({
      Name: id,
      Status: 1,
      Tags: { id, build: "1.7.3:", dc: "dc1", expect: "3" },
    })),
    health: names.map((ID) => ({ ID, Healthy: true, LastIndex: 9 })),
  };
  change(facts);
  const { verdict, failureTolerance, findings } = judge(facts);
  return [verdict, failureTolerance, ...findings.map(({ code, members }) => `${code} ${members}`.trim())];
}

const alias = (Status) => (facts) => facts.agents.push({ Name: "temp", Status, Tags: { id: "c" } });
const outsider = (role) => (facts) => facts.agents.push({ Name: "d", Status: 4, Tags: { id: "d", role } });
const session = (TTL, delayS) => (facts) =>
  facts.sessions.push({ ID: "s", Name: "", Node: "a", TTL, LockDelay: delayS * 1e9 });

test.each([
  ["nothing wrong", () => {}, ["healthy", 1]],
  [
    "a marked server that leads",
    (f) => (f.agents[0].Tags.nonvoter = "1"),
    ["problems", 1, "learner-leads a"],
  ],
  [
    "a marked server that votes",
    (f) => (f.agents[1].Tags.read_replica = "1"),
    ["problems", 1, "non-voter-votes b"],
  ],
  ["a dead alias", alias(4), ["problems", 1, "duplicate-id c,temp"]],
  ["an alias that has left", alias(3), ["healthy", 1]],
  ["another version", (f) => (f.agents[2].Tags.build = "1.7.3+ent:ab"), ["problems", 1, "mixed-versions"]],
  ["a failed server", (f) => (f.agents[2].Status = 4), ["problems", 0, "tolerance-lost c"]],
  ["a lagging server", (f) => (f.health[1].Healthy = false), ["problems", 0, "tolerance-lost b"]],
  ["a server that autopilot removed", (f) => f.peers.pop(), ["problems", 0, "tolerance-lost"]],
  [
    "a failed non-voter",
    (f) => {
      f.peers.push({ ID: "d", Node: "d", Voter: false });
      f.agents.push({ Name: "d", Status: 4, Tags: { id: "d" } });
    },
    ["problems", 1, "not-serving d"],
  ],
  ["a server outside Raft", outsider("consul"), ["problems", 1, "not-serving d"]],
  ["a failed client agent", outsider("node"), ["healthy", 1]],
  ["no servers at all", (f) => (f.peers = []), ["unknown", null, "tolerance-unknown"]],
  ["no word from autopilot", (f) => (f.health = []), ["unknown", null, "tolerance-unknown"]],
  ["a server that gossip hides", (f) => f.agents.pop(), ["unknown", 1, "unread c"]],
  ["no leader", (f) => (f.hasLeader = false), ["problems", null, "no-quorum"]],
  ["another cluster's endpoint", (f) => f.foreign.push("x"), ["problems", 1, "foreign-endpoint"]],
  ["a delay below the TTL", session("30s", 10), ["problems", 1, "lock-delay-short"]],
  ["a delay above Consul's cap", session("1m30s", 90), ["problems", 1, "lock-delay-short"]],
  ["a delay of the TTL", session("15000000000ns", 15), ["healthy", 1]],
  ["no TTL", session("", 15), ["healthy", 1, "session-without-ttl"]],
])("%s", (_title, change, expected) => {
  expect(examine(change)).toEqual(expected);
});
