import { type Child, h } from "../dom.js";
import { count, plural, size } from "../format.js";
import type { Overview } from "../wire.js";
import { someElections } from "./elections.js";
import { members } from "./members.js";
import { meter, NOTHING, type Scene, status, type Tone } from "./parts.js";
import { untimedSessions } from "./sessions.js";
import { recentTimeline } from "./timeline.js";
import { traffic } from "./traffic.js";

export function overview(scene: Scene, data: Overview): Child {
  const stored = h(
    "div.content.stored",
    {},
    someElections(scene),
    untimedSessions(data),
    recentTimeline(scene),
  );
  return [members(data), figures(data), stored, traffic(data)];
}

function figures({
  tolerance,
  leader,
  term,
  members,
  revision,
  leases,
  dataBytes,
  quotaBytes,
}: Overview): Element {
  const alarms = [...new Set(members.flatMap(({ alarms }) => alarms))];
  const share = dataBytes / quotaBytes;
  const fullness: Tone = share >= 1 ? "critical" : share >= 0.8 ? "warning" : "plain";
  const figure = (label: string, ...value: Child[]): Element =>
    h("div", {}, h("dt", {}, label), h("dd", {}, value));
  const small = (words: string): Element => h("small", {}, words);
  const margin =
    tolerance === null ? NOTHING : tolerance > 0 ? plural(tolerance, "voter") : status("warning", "none");
  return h(
    "dl.figures.card",
    {},
    figure("Failure tolerance", margin),
    figure("Alarms", alarms.length > 0 ? status("critical", alarms.join(", ")) : "none"),
    figure("Leader", h("bdi", {}, leader ?? status("critical", "none")), small(` term ${term}`)),
    figure("Revision", revision),
    figure("Leases", count(leases)),
    figure("Data", size(dataBytes), small(` of ${size(quotaBytes)}`), meter(share, fullness)),
  );
}
