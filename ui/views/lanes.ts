// The timeline as a picture. The list under it says the same in words, so it is hidden from screen readers.
import { type Child, h } from "../dom.js";
import { plural, timeOfDay } from "../format.js";
import type { HistoryReport } from "../wire.js";
import { labelOf } from "./elections.js";
import type { Tone } from "./parts.js";

export type Entry = HistoryReport["entries"][number];

const NAMES_MAX = 8;
const COLOURS = 6;
/** A bar that is narrower has no room for a word. */
const LABELLED_FROM_PERCENT = 4;

/** Where it stands in the list. */
export function timeOf(entry: Entry): number | null {
  return entry.type === "event" ? entry.atMs : (entry.endedMs ?? entry.beganMs);
}

export function toneOf(entry: Entry): Tone {
  if (entry.type === "tenure")
    return entry.ending === "expired" ? "warning" : entry.ending ? "plain" : "good";
  if (entry.kind === "quarantine") return "critical";
  return ["autopilot", "repair", "restore"].includes(entry.kind) ? "warning" : "plain";
}

/** By the name alone, so that it stays the same as others come and go. */
function colourOf(who: string): number {
  return [...who].reduce((sum, character) => sum + character.charCodeAt(0), 0) % COLOURS;
}

/** Takes entries newest first. */
export function lanes(entries: readonly Entry[], startMs: number, endMs: number): Element {
  const at = (timeMs: number): number =>
    Math.min(100, Math.max(0, (100 * (timeMs - startMs)) / (endMs - startMs)));
  const percent = (value: number): string => `${value.toFixed(2)}%`;
  const bar = (who: string, fromMs: number | null, toMs: number, words: string): Child => {
    const [x, width] = [at(fromMs ?? startMs), at(toMs) - at(fromMs ?? startMs)];
    const label = width >= LABELLED_FROM_PERCENT && h("text", { x: 7, y: 14 }, who);
    const box = { x: percent(x), width: percent(Math.max(0.2, width)) };
    const parts = [
      h("title", {}, words),
      h("rect", { width: "100%", height: "100%" }),
      h("rect.edge", { width: 2, height: "100%" }),
      label,
    ];
    return toMs >= startMs && h(`svg.bar.colour-${colourOf(who)}`, box, parts);
  };
  const dot = (entry: Entry, words: string): Child => {
    const timeMs = timeOf(entry) ?? 0;
    return (
      timeMs >= startMs &&
      h(`circle.${toneOf(entry)}`, { cx: percent(at(timeMs)), cy: "50%", r: 4.5 }, h("title", {}, words))
    );
  };
  const lane = (key: string, label: Child, ...marks: Child[]): Element =>
    h("div.lane", { "data-key": key }, h("div.label", {}, label), h("svg", {}, marks));

  const events = entries.filter((each) => each.type === "event");
  const leaders = events.filter(({ kind }) => kind === "leader");
  const terms = leaders.map(({ member, atMs, summary }, newer) =>
    bar(member, atMs, leaders[newer - 1]?.atMs ?? endMs, summary),
  );
  const others = events.filter(({ kind, atMs }) => kind !== "leader" && (atMs ?? 0) >= startMs);
  const tenures = entries
    .filter((each) => each.type === "tenure")
    .filter((each) => (each.endedMs ?? endMs) >= startMs);
  const names = [...new Set(tenures.map(({ name }) => name))];
  const held = names
    .slice(0, NAMES_MAX)
    .sort()
    .map((name) => {
      const own = tenures.filter((each) => each.name === name);
      const bars = own.map((each) =>
        bar(labelOf(each), each.beganMs, each.endedMs ?? endMs, `${labelOf(each)}, token ${each.token}`),
      );
      const expiries = own.map((each) => each.ending === "expired" && dot(each, each.reason ?? ""));
      return lane(`name ${name}`, h("bdi.mono", {}, name), bars, expiries);
    });

  const ticks = [0, 0.5, 1].map((share) => h("span", {}, timeOfDay(startMs + share * (endMs - startMs))));
  return h(
    "div.lanes",
    { "aria-hidden": "true" },
    lane("leader", "Raft leader", terms),
    others.length > 0 &&
      lane(
        "events",
        "Other events",
        others.map((each) => dot(each, each.summary)),
      ),
    held,
    h(
      "div.lane",
      {},
      h("div.label.faint", {}, names.length > NAMES_MAX && plural(names.length - NAMES_MAX, "more name")),
      h("div.axis", {}, ticks),
    ),
  );
}
