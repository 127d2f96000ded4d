import { linkTo } from "../address.js";
import { type Child, h } from "../dom.js";
import { duration, timeOfDay } from "../format.js";
import type { HistoryReport } from "../wire.js";
import { labelOf, nameLink, queueOf } from "./elections.js";
import { type Entry, lanes, timeOf, toneOf } from "./lanes.js";
import { choices, empty, loaded, NOTHING, pager, prose, type Scene, section, status } from "./parts.js";
import { type Row, table } from "./table.js";

const RECENT = 6;
const SPANS: readonly [string, string | undefined][] = [
  ["As listed", undefined],
  ["5 min", "300"],
  ["1 h", "3600"],
  ["24 h", "86400"],
];
const TYPES: readonly [string, string | undefined][] = [
  ["All", undefined],
  ["Cluster", "event"],
  ["Tenures", "tenure"],
];

export function timeline(scene: Scene): Child {
  const { feeds, query } = scene;
  const { name, only, before, span } = query;
  const chooser = (label: string, field: string, options: typeof SPANS): Element =>
    choices(
      label,
      options.map(([words, value]) => [
        words,
        linkTo("timeline", { ...query, [field]: value }),
        query[field] === value,
      ]),
    );
  const content = loaded(feeds.read("timeline", { name, only, before }), (report) => [
    drawing(scene, report, report.entries, Number(span) * 1000),
    list(report.entries),
    pager(
      "timeline",
      { name, only, span },
      before !== undefined,
      report.next ? { before: report.next } : null,
      ["Newest", "Older"],
    ),
  ]);
  const tools = h(
    "div.filter",
    {},
    name === undefined && chooser("Show", "only", TYPES),
    chooser("Drawn time", "span", SPANS),
  );
  return [name !== undefined && queueOf(scene, name), section("Timeline", tools, content)];
}

export function recentTimeline(scene: Scene): Child {
  const content = loaded(scene.feeds.read("timeline"), (report) => {
    const recent = report.entries.slice(0, RECENT);
    return [drawing(scene, report, recent), list(recent)];
  });
  return section("Timeline", h("a", { href: linkTo("timeline") }, "All"), content);
}

function drawing(
  { feeds, query }: Scene,
  report: HistoryReport,
  listed: readonly Entry[],
  spanMs = 0,
): Child {
  const { before } = query;
  // Busy locks crowd the cluster's events out of a page, so those are also read apart. That answer may be older.
  const events = feeds.read("timeline", { only: "event", before }).data?.entries ?? [];
  const times = listed.flatMap((entry) => timeOf(entry) ?? []);
  if (times.length === 0) return undefined;
  const endMs = Math.max(...times, before === undefined ? report.nowMs : 0);
  const bySequence = new Map([...events, ...report.entries].map((entry) => [entry.sequence, entry]));
  return lanes(
    [...bySequence.values()].sort((a, b) => b.sequence - a.sequence),
    endMs - (spanMs || Math.max(10_000, 1.15 * (endMs - Math.min(...times)))),
    endMs,
  );
}

function list(entries: readonly Entry[]): Element {
  if (entries.length === 0) return empty("There is nothing on this page that you may read.");
  return table("entries", ["Time", "About.wide", "What happened.wide", "Why.wide"], entries.map(rowOf));
}

function rowOf(entry: Entry): Row {
  const atMs = timeOf(entry);
  const time = atMs === null ? NOTHING : h("time", { title: new Date(atMs).toUTCString() }, timeOfDay(atMs));
  const key = `${entry.sequence}`;
  const why = entry.reason && h("bdi", {}, prose(entry.reason));
  if (entry.type === "event")
    return { key, cells: [time, entry.kind, status(toneOf(entry), h("bdi", {}, entry.summary)), why] };
  const { name, token, beganMs, endedMs, ending } = entry;
  const lasted = beganMs !== null && endedMs !== null && ` for ${duration(Math.max(0, endedMs - beganMs))}`;
  const what = [
    h("bdi", {}, labelOf(entry)),
    ending === null ? " won it" : [" held it", lasted],
    h("small", {}, ` token ${token}`),
  ];
  return { key, cells: [time, nameLink(name), status(toneOf(entry), what), why] };
}
