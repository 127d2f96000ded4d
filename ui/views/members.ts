import { type Child, h } from "../dom.js";
import { count, duration } from "../format.js";
import type { MemberView, Overview } from "../wire.js";
import { NOTHING, section, status, type Tone, tag } from "./parts.js";
import { table } from "./table.js";
import { dashboardOf } from "./verdict.js";

const HEALTH: Record<MemberView["health"], [Tone, string]> = {
  healthy: ["good", "healthy"],
  behind: ["warning", "behind"],
  silent: ["critical", "silent"],
  quarantined: ["critical", "quarantined"],
  "not-serving": ["critical", "not serving"],
  "not-started": ["warning", "not started"],
  unknown: ["plain", "answers"],
};

const COMPARISONS: Record<NonNullable<MemberView["digest"]>, [Tone, string]> = {
  agreed: ["good", "agrees"],
  differed: ["critical", "differs"],
  "no-majority": ["critical", "no majority"],
  "could-not-compare": ["plain", "not compared"],
};

const COLUMNS = [
  "Member",
  "Role",
  "Health",
  "Lag.number",
  "Last heard.number",
  "Digest",
  "Scrub",
  "Version",
  "Id",
];

export function members({ members, member: self, cluster }: Overview): Element {
  const rows = members.map((member) => {
    const { name, id, role, leads, health, lag, silentMs, digest, scrub, version, alarms } = member;
    const href = name === self ? undefined : dashboardOf(member);
    const cells = [
      [h(href ? "a" : "span", { href }, h("bdi", {}, name)), name === self && h("small", {}, " this one")],
      leads ? tag("leader", "accent") : role,
      [status(...HEALTH[health]), alarms.map((kind) => kind !== health && [" ", tag(kind, "critical")])],
      lag === null ? NOTHING : count(lag),
      silentMs === null ? NOTHING : silentMs < 1000 ? "now" : `${duration(silentMs)} ago`,
      comparison(digest),
      comparison(scrub),
      version ?? NOTHING,
      h("span.mono.faint", {}, id),
    ];
    return { key: id, cells };
  });
  return section(
    "Members",
    cluster && ["cluster ", h("span.mono", {}, cluster)],
    table("members", COLUMNS, rows),
  );
}

function comparison(result: MemberView["digest"]): Child {
  return result === null ? NOTHING : status(...COMPARISONS[result]);
}
