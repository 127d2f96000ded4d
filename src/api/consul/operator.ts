import { VOTERS_FLOOR } from "../../member/membership/autopilot.js";
import { remove } from "../../member/membership/edits.js";
import { LAG_MAX_MS } from "../../member/membership/health.js";
import type { Settings } from "../../member/settings.js";
import { Unavailable } from "../../member/unavailable.js";
import { decoded } from "../../state/text.js";
import { addressOf, CONSUL_VERSION, uuidOf, votes } from "./agent.js";
import type { Call, Route } from "./call.js";
import { formatGoDuration } from "./duration.js";
import { isStale } from "./queries.js";
import { json, Rejection, type Reply, text, withHeaders } from "./reply.js";

const HEALTH_PATH = "/v1/operator/autopilot/health";

export function operatorRoutes(settings: Settings): Route[] {
  const refuse = (): Reply =>
    text(501, "Tenure's autopilot is set by each member's flags, such as --autopilot-dead-after");
  return [
    ["/v1/operator/raft/configuration", { GET: configuration }],
    ["/v1/operator/raft/peer", { DELETE: removePeer }],
    ["/v1/operator/autopilot/configuration", { GET: (call) => json(call, autopilot(settings)), PUT: refuse }],
    [HEALTH_PATH, { GET: health }],
  ];
}

async function configuration(call: Call): Promise<Reply> {
  const { member } = call;
  if (!isStale(call)) await member.confirmRead();
  const Servers = member.members().map((each) => ({
    ...{ ID: uuidOf(each.id), Node: each.name, Address: addressOf(each) },
    ...{ Leader: each.id === member.leader, ProtocolVersion: "3", Voter: votes(each) },
  }));
  return json(call, { Servers, Index: member.committedConfiguration.version });
}

async function removePeer({ member, query }: Call): Promise<Reply> {
  const given = ["id", "address"].filter((name) => query.has(name));
  const [kind = ""] = given;
  if (given.length !== 1)
    throw new Rejection(400, "Bad request: Must specify exactly one of ?id and ?address");
  const wanted = decoded(query.get(kind) ?? "");
  const target = member
    .members()
    .find((each) => (kind === "id" ? uuidOf(each.id) : addressOf(each)) === wanted);
  if (target === undefined)
    throw new Rejection(500, `${kind} ${JSON.stringify(wanted)} was not found in the Raft configuration`);
  await member.change(remove(target.id));
  return text(200, "");
}

/** Tenure measures lag in time and not in entries, so `MaxTrailingLogs` is only Consul's default. */
function autopilot({ deadAfterMs, stableAfterMs }: Settings): object {
  return {
    CleanupDeadServers: deadAfterMs > 0,
    LastContactThreshold: formatGoDuration(LAG_MAX_MS),
    MaxTrailingLogs: 250,
    MinQuorum: VOTERS_FLOOR,
    ServerStabilizationTime: formatGoDuration(stableAfterMs),
    ...{ RedundancyZoneTag: "", DisableUpgradeMigration: false, UpgradeVersionTag: "" },
    ...{ CreateIndex: 1, ModifyIndex: 1 },
  };
}

/** Only the leader observes the others, so any other member sends the client there. */
async function health(call: Call): Promise<Reply> {
  const { member } = call;
  const survey = await member.survey();
  const members = member.members();
  if (survey === undefined) {
    const [url] = members.find(({ id }) => id === member.leader && id !== member.id)?.clientUrls ?? [];
    if (url === undefined) throw new Unavailable("no-leader");
    const Location = url + HEALTH_PATH + (call.pretty ? "?pretty" : "");
    return withHeaders(text(307, `only the leader knows; ask ${Location}`), { Location });
  }
  const { lastIndex } = member;
  const Servers = members.map((each) => {
    const { healthy = false, lag, silentMs = 0 } = survey.members.get(each.id) ?? {};
    const answers = healthy || member.isResponsive(each.id);
    return {
      ...{ ID: uuidOf(each.id), Name: each.name, Address: addressOf(each) },
      ...{ SerfStatus: answers ? "alive" : "failed", Version: CONSUL_VERSION, Leader: each.id === member.id },
      ...{
        LastContact: formatGoDuration(silentMs),
        LastTerm: member.term,
        LastIndex: lastIndex - (lag ?? lastIndex),
      },
      ...{ Healthy: healthy, Voter: votes(each) },
    };
  });
  const Healthy = Servers.every((each) => each.Healthy);
  return json(
    call,
    { Healthy, FailureTolerance: Math.max(0, survey.tolerance), Servers },
    Healthy ? 200 : 429,
  );
}
