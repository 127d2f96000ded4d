// Members, shown as Consul's server agents.
import { endpointOf } from "../../base/urls.js";
import { VERSION } from "../../base/version.js";
import type { Listed } from "../../member/status.js";
import { type Call, DATACENTER, type Route } from "./call.js";
import type { ConsulMember } from "./member.js";
import { json, type Reply } from "./reply.js";

/** The release whose answers these are. Clients decide by it what they may ask. */
export const CONSUL_VERSION = "1.7.3";
const [ALIVE, FAILED] = [1, 4];

export const AGENT_ROUTES: Route[] = [
  ["/v1/status/leader", { GET: (call) => json(call, leaderAddress(call.member)) }],
  ["/v1/status/peers", { GET: (call) => json(call, call.member.members().filter(votes).map(addressOf)) }],
  ["/v1/agent/self", { GET: self }],
  ["/v1/agent/members", { GET: members }],
];

export function votes({ role }: Listed): boolean {
  return role === "voter";
}

/** A member's id in the form of a UUID. */
export function uuidOf(id: bigint): string {
  return id.toString(16).padStart(16, "0").replace(/^.{4}/, "00000000-0000-0000-$&-");
}

/** Where its peers reach it. */
export function addressOf({ peerUrls: [url = ""] }: Pick<Listed, "peerUrls">): string {
  return url.replace(/^\w+:\/\//, "");
}

function leaderAddress(member: ConsulMember): string {
  const leader = member.members().find(({ id }) => id === member.leader);
  return leader ? addressOf(leader) : "";
}

function self(call: Call): Reply {
  const { member } = call;
  const { role, term, commitIndex, appliedIndex } = member.status();
  const Config = {
    ...{ Datacenter: DATACENTER, NodeName: member.name, NodeID: uuidOf(member.id) },
    ...{ Revision: "", Server: true, Version: CONSUL_VERSION },
  };
  const acl = member.state.auth.enabled ? "enabled" : "disabled";
  const Stats = {
    consul: { acl, leader: String(role === "leader"), leader_addr: leaderAddress(member), server: "true" },
    raft: {
      ...{ applied_index: String(appliedIndex), commit_index: String(commitIndex), term: String(term) },
      state: role.replace(/^./, (first) => first.toUpperCase()),
    },
  };
  const own = member.members().find(({ id }) => id === member.id);
  const Member = agentOf(own ?? { ...member.description, id: member.id, role: "learner" }, ALIVE);
  return json(call, { Config, DebugConfig: {}, Member, Stats, Meta: { "tenure-version": VERSION } });
}

/** There is no gossip, so only the leader can tell that a member has failed. */
function members(call: Call): Reply {
  const { member } = call;
  const statusOf = ({ id, started }: Listed): number =>
    started && member.isResponsive(id) !== false ? ALIVE : FAILED;
  return json(
    call,
    member.members().map((each) => agentOf(each, statusOf(each))),
  );
}

function agentOf(listed: Pick<Listed, "id" | "name" | "peerUrls" | "role">, Status: number): object {
  const { id, name, peerUrls, role } = listed;
  const { host, port } = peerUrls[0] ? endpointOf(peerUrls[0]) : { host: "", port: 0 };
  const Tags = {
    ...{ build: `${CONSUL_VERSION}:`, dc: DATACENTER, id: uuidOf(id), port: String(port), role: "consul" },
    ...{ raft_vsn: "3", segment: "", vsn: "2", vsn_max: "3", vsn_min: "2" },
    nonvoter: role === "non-voter" ? "1" : undefined,
  };
  return {
    ...{ Name: name, Addr: host, Port: port, Tags, Status },
    ...{ ProtocolMin: 1, ProtocolMax: 5, ProtocolCur: 2, DelegateMin: 2, DelegateMax: 5, DelegateCur: 4 },
  };
}
