// Draws the ratios in the first table of docs/performance.md, so that each figure is written down once.
// Usage: node scripts/chart.js > docs/performance.svg
import { readFileSync } from "node:fs";

const [WIDTH, LEFT, RIGHT, TOP, ROW] = [860, 400, 60, 52, 22];
const TICKS = [1 / 4, 1 / 2, 1, 2, 4, 8, 16, 32, 64];
const STYLE = `text{font:13px system-ui,sans-serif;fill:#1f2328}rect{fill:#fff}line{stroke:#d1d9e0}
.level{stroke:#59636e}.wins{fill:#0969da}.loses{fill:#bc4c00}
@media (prefers-color-scheme:dark){text{fill:#e6edf3}rect{fill:#0d1117}line{stroke:#3d444d}
.level{stroke:#9198a1}.wins{fill:#4493f8}.loses{fill:#f0883e}}`;

function* rowsIn(page) {
  const [heading, , ...lines] = /(?:^\|.*\n)+/m.exec(page)[0].trim().split("\n");
  const cellsOf = (line) => line.split("|").map((cell) => cell.trim());
  const [tenure, peer] = ["Tenure", "etcd"].map((name) => cellsOf(heading).indexOf(name));
  for (const cells of lines.map(cellsOf)) {
    const [ours, theirs] = [tenure, peer].map((at) => Number.parseFloat(cells[at].replaceAll(",", "")));
    const title = cells[1].replaceAll("`", "").replaceAll("&", "&amp;").replaceAll("<", "&lt;");
    // More of a rate is better, and less of a time or a size.
    if (ours > 0 && theirs > 0)
      yield { title, times: title.includes("a second") ? ours / theirs : theirs / ours };
  }
}

const rows = [...rowsIn(readFileSync(new URL("../docs/performance.md", import.meta.url), "utf8"))];
const height = TOP + ROW * rows.length + 8;
const span = Math.log(TICKS.at(-1) / TICKS[0]);
const xOf = (times) => Math.round(LEFT + ((WIDTH - LEFT - RIGHT) * Math.log(times / TICKS[0])) / span);
const text = (x, y, anchor, words) => `<text x="${x}" y="${y}" text-anchor="${anchor}">${words}</text>`;

const axis = TICKS.flatMap((tick) => [
  `<line${tick === 1 ? ' class="level"' : ""} x1="${xOf(tick)}" x2="${xOf(tick)}" y1="${TOP - 4}" y2="${height - 8}"/>`,
  text(xOf(tick), TOP - 10, "middle", `${tick}×`),
]);
const bars = rows.flatMap(({ title, times }, index) => {
  const y = TOP + ROW * index;
  const [from, to] = [xOf(1), xOf(times)].sort((a, b) => a - b);
  return [
    text(LEFT - 12, y + 15, "end", title),
    `<rect class="${times < 1 ? "loses" : "wins"}" x="${from}" y="${y + 4}" width="${Math.max(1, to - from)}" height="14"/>`,
    text(to + 6, y + 15, "start", `${times.toPrecision(2)}×`),
  ];
});
console.log(
  [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${WIDTH}" height="${height}" role="img">`,
    "<title>How many times better Tenure does than etcd</title>",
    `<style>${STYLE}</style>`,
    `<rect width="${WIDTH}" height="${height}"/>`,
    text(xOf(1) - 8, 18, "end", "← etcd is better"),
    text(xOf(1) + 8, 18, "start", "Tenure is better →"),
    ...axis,
    ...bars,
    "</svg>",
  ].join("\n"),
);
