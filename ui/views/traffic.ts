import { type Child, h } from "../dom.js";
import { count, duration } from "../format.js";
import type { Overview, TrafficSample } from "../wire.js";
import { NOTHING, section } from "./parts.js";

const SPAN_MS = 5 * 60_000;

type Series = [label: string, style: string, read: (sample: TrafficSample) => number | null];

export function traffic({ traffic, member }: Overview): Element {
  const rate = chart("Rate", traffic, (value) => `${count(value)}/s`, [
    ["all", "first", ({ perSecond }) => perSecond],
    ["refused", "second", ({ refusedPerSecond }) => refusedPerSecond],
  ]);
  const latency = chart("Latency", traffic, duration, [
    ["median", "first", ({ medianMs }) => medianMs],
    ["99th percentile", "second", ({ p99Ms }) => p99Ms],
  ]);
  return section(
    "Requests",
    `from ${member}'s own clients, not the whole cluster's`,
    h("div.charts", {}, rate, latency),
  );
}

function chart(
  title: string,
  samples: readonly TrafficSample[],
  format: (value: number) => string,
  series: readonly Series[],
): Child {
  const highest = Math.max(0, ...series.flatMap(([, , read]) => samples.map((each) => read(each) ?? 0)));
  const top = roundUp(highest || 1);
  const legend = series.map(([label, style, read]) => {
    const value = samples.slice(-1).map(read)[0] ?? null;
    return h(`span.legend.${style}`, {}, `${label} `, h("b", {}, value === null ? NOTHING : format(value)));
  });
  const lines = series.map(([, style, read]) => h(`path.${style}`, { d: pathOf(samples, read, top) }));
  const about = { role: "img", "aria-label": `${title} over 5 minutes, at most ${format(highest)}` };
  return h(
    "figure",
    {},
    h("figcaption", {}, h("b", {}, title), legend),
    h("div.axis", {}, format(top)),
    h("svg.chart", { ...about, viewBox: "0 0 100 100", preserveAspectRatio: "none" }, lines),
    h("div.axis", {}, h("span", {}, "5 min ago"), h("span", {}, "now")),
  );
}

/** A period with nothing to measure is a gap, and a lone one between gaps a dot. */
function pathOf(samples: readonly TrafficSample[], read: Series[2], top: number): string {
  let joined = false;
  const steps = samples.map((sample) => {
    const value = read(sample);
    const point = `${(100 - (100 * sample.ageMs) / SPAN_MS).toFixed(2)} ${(100 - (100 * (value ?? 0)) / top).toFixed(1)}`;
    const step = value === null ? "" : joined ? `L${point}` : `M${point}h0`;
    joined = value !== null;
    return step;
  });
  return steps.join("");
}

/** To 1, 2 or 5 times a power of ten. */
function roundUp(value: number): number {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * ([1, 2, 5].find((factor) => factor * power >= value) ?? 10);
}
