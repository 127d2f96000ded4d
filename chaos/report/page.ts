// The timeline: one file, with no script and nothing to fetch.
import { LOCKS } from "../client/protocol.js";
import { CLIENT_NAMES } from "../clients.js";
import type { Journal, Sample, Span, Usage } from "../journal.js";
import { type Bar, Figure, type Line } from "./figure.js";
import { html, Markup } from "./markup.js";
import { clockTime, summaryOf } from "./summary.js";

const PAGE_WIDTH = 1100;
/** At the least, in the figure that scrolls. */
const WIDTH_PER_SECOND = 10;
const RATE_POINTS_MAX = 400;
const MEMBER_NAMES = [..."abcdef"];
const COLOURS = {
  ...{ a: "#2f6fdb", b: "#d9730d", c: "#1f9254", d: "#a04fd1", e: "#c9407c", f: "#12909e" },
  ...{ p: "#4c72b0", q: "#937860", r: "#55865f", s: "#8172b3", run: "#888" },
};
const PARTITIONS = ["split", "one-way", "bridge"];

const STYLE = `
:root { color-scheme: light dark; font: 14px system-ui, sans-serif }
body { max-width: 1240px; margin: 24px auto; padding: 0 16px }
pre { white-space: pre-wrap; overflow-wrap: anywhere }
h1.ok { color: #1f9254 } h1.illegal { color: #e0282e } h1.unknown { color: #c78500 }
.figure { display: flex } .figure > svg { flex: none } .figure > div { overflow-x: auto }
text { fill: currentColor; font-size: 12px } .faint { opacity: .65 } .inside { fill: #fff; pointer-events: none }
rect { fill: var(--colour); stroke: Canvas; stroke-width: .5 }
polyline { fill: none; stroke: var(--colour, currentColor); stroke-width: 1.3 }
.grid { stroke: #8884 } .mark { stroke: #c78500; stroke-width: 3 } .mark.illegal { stroke: #e0282e }
.partition { --colour: #e6a700 } .kill, .stop { --colour: #5a5f69 } .freeze, .freeze-holder { --colour: #3592c4 }
.wipe, .replace { --colour: #8a55c9 } rect.lost { stroke: CanvasText; stroke-width: 2 }
.key { border-left: 12px solid var(--colour); padding: 0 12px 0 4px; white-space: nowrap }
td { padding: 1px 12px 1px 0; vertical-align: top }
${Object.entries(COLOURS)
  .map(([name, colour]) => `.of-${name} { --colour: ${colour} }`)
  .join("\n")}`;

export function pageOf(journal: Journal): string {
  const { verdict, options, findings, nowMs } = journal;
  const key = (style: string, text: string) => html`<span class="key ${style}">${text}</span> `;
  // A partition has a span in the lane of each process on its smaller side.
  const faults = journal.faults.filter(({ text }, position) => text !== journal.faults[position - 1]?.text);
  return html`<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="content-security-policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>${verdict}: chaos run ${options.seed}</title><style>${new Markup(STYLE)}</style>
<h1 class="${verdict}">Chaos run: ${verdict}</h1>
<pre>${summaryOf(journal).join("\n")}</pre>
<h2>Faults, leaders and tenures</h2>
<p>${key("partition", "partitioned")}${key("kill", "killed or stopped")}${key("freeze", "frozen")}${key("wipe", "wiped, added or removed")}
An outlined tenure was lost, not released. A vertical line is a finding. Point at anything for its story.</p>
${eventsOf(journal).draw(findings)}
<h2>Throughput, memory and disk</h2>
<p>${Object.keys(COLOURS).map((name) => key(`of-${name}`, name))}</p>
${usageOf(journal).draw(findings)}
<details><summary>Every fault</summary><table>
${faults.map(({ fromMs, untilMs = nowMs, kind, text }) => html`<tr><td>${clockTime(fromMs)} to ${clockTime(untilMs)}<td>${kind}<td>${text}\n`)}
</table></details></html>
`.source;
}

function eventsOf({ faults, leaders, tenures, samples, nowMs }: Journal): Figure {
  const figure = new Figure(nowMs, Math.max(PAGE_WIDTH, (nowMs / 1000) * WIDTH_PER_SECOND));
  const faultBar = ({ kind, untilMs = nowMs, ...span }: Span): Bar =>
    PARTITIONS.includes(kind)
      ? { ...span, untilMs, style: "partition", thin: true }
      : { ...span, untilMs, style: kind, label: kind };
  figure.lane(
    "Raft leader",
    leaders.map(({ lane, untilMs = nowMs, ...span }) => ({
      ...span,
      untilMs,
      style: `of-${lane}`,
      label: lane,
    })),
  );
  for (const name of [...MEMBER_NAMES, ...CLIENT_NAMES]) {
    const bars = faults.filter(({ lane }) => lane === name).map(faultBar);
    const label = `${MEMBER_NAMES.includes(name) ? "member" : "client"} ${name}`;
    figure.lane(
      label,
      bars.sort((a, b) => Number(a.thin ?? false) - Number(b.thin ?? false)),
    );
  }
  for (const lock of LOCKS) {
    const bars = tenures
      .filter(({ name }) => name === lock)
      .map(({ client, token, heldFromMs, heldUntilMs, ending }) => ({
        fromMs: heldFromMs,
        untilMs: heldUntilMs,
        style: `of-${client}${ending === "released" ? "" : " lost"}`,
        text: `${client} holds token ${token}; ${ending}`,
        label: client,
      }));
    figure.lane(lock, bars);
  }
  figure.chart("Operations", "a second", [rateOf(samples, 1)]);
  return figure;
}

function usageOf({ samples, nowMs }: Journal): Figure {
  const figure = new Figure(nowMs, PAGE_WIDTH);
  const lines = (names: readonly string[], field: Exclude<keyof Usage, "pid">) =>
    names.map((name) => lineOf(samples, name, field));
  figure.chart("Operations", "a second", [rateOf(samples, Math.ceil(samples.length / RATE_POINTS_MAX))]);
  figure.chart("Members' memory", "MiB", lines(MEMBER_NAMES, "memoryBytes"));
  figure.chart("Members' disks", "MiB", lines(MEMBER_NAMES, "diskBytes"));
  figure.chart("Others' memory", "MiB", lines([...CLIENT_NAMES, "run"], "memoryBytes"));
  return figure;
}

function rateOf(samples: readonly Sample[], step: number): Line {
  const points = samples.flatMap(({ atMs, answered }, position) => {
    const before = position % step === 0 ? samples[position - step] : undefined;
    return before ? [[atMs, (1000 * (answered - before.answered)) / (atMs - before.atMs)] as const] : [];
  });
  return { name: "operations", runs: [points] };
}

/** The line breaks at each restart. */
function lineOf(samples: readonly Sample[], name: string, field: Exclude<keyof Usage, "pid">): Line {
  const byPid = new Map<number, [number, number][]>();
  for (const { atMs, usage } of samples) {
    const used = usage[name];
    if (used === undefined) continue;
    const run = byPid.get(used.pid) ?? [];
    byPid.set(used.pid, run);
    run.push([atMs, (used[field] ?? 0) / 2 ** 20]);
  }
  return { name, runs: [...byPid.values()] };
}
