// Rows that share a time axis: lanes of spans, and charts.
import type { Finding } from "../journal.js";
import { html, type Markup } from "./markup.js";
import { clockTime } from "./summary.js";

const AXIS_HEIGHT = 22;
const LANE_HEIGHT = 22;
const CHART_HEIGHT = 130;
const LABELS_WIDTH = 130;
const TICK_SPACING_MIN = 70;
const TICK_SECONDS = [1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200];

export interface Bar {
  readonly fromMs: number;
  readonly untilMs: number;
  readonly style: string;
  readonly text: string;
  /** Drawn in the bar, if it fits. */
  readonly label?: string;
  /** Only the lane's lower edge. */
  readonly thin?: boolean;
}

/** Unbroken runs of `[time, value]`. */
export interface Line {
  readonly name: string;
  readonly runs: readonly (readonly (readonly [number, number])[])[];
}

export class Figure {
  readonly #labels: Markup[] = [];
  readonly #shapes: Markup[] = [];
  #height = AXIS_HEIGHT;

  constructor(
    private readonly lengthMs: number,
    private readonly width: number,
  ) {}

  lane(label: string, bars: readonly Bar[]): void {
    const top = this.#row(label, LANE_HEIGHT);
    for (const { fromMs, untilMs, style, text, label = "", thin } of bars) {
      const [x, width] = [this.#x(fromMs), Math.max(1, this.#x(untilMs - fromMs))];
      const title = `${clockTime(fromMs)} to ${clockTime(untilMs)}: ${text}`;
      this.#shapes.push(
        html`<rect class="${style}" x="${x}" y="${top + (thin ? 14 : 2)}" width="${width}" height="${thin ? 6 : 18}"><title>${title}</title></rect>`,
      );
      if (label && width > 7 * label.length + 4)
        this.#shapes.push(html`<text class="inside" x="${x + 3}" y="${top + 15}">${label}</text>`);
    }
  }

  chart(label: string, unit: string, lines: readonly Line[]): void {
    const top = this.#row(label, CHART_HEIGHT);
    const most = lines
      .flatMap(({ runs }) => runs.flat())
      .reduce((high, [, value]) => Math.max(high, value), 1);
    const y = (value: number): number => top + CHART_HEIGHT - (value / most) * (CHART_HEIGHT - 12);
    this.#labels.push(
      html`<text class="faint" x="0" y="${top + 31}">0 to ${Math.round(most)} ${unit}</text>`,
    );
    for (const { name, runs } of lines) {
      for (const run of runs) {
        const points = run.map(([atMs, value]) => html`${this.#x(atMs)},${y(value)} `);
        this.#shapes.push(
          html`<polyline class="of-${name}" points="${points}"><title>${name}</title></polyline>`,
        );
      }
    }
  }

  draw(findings: readonly Finding[]): Markup {
    const height = this.#height + 1;
    const stepMs =
      1000 * (TICK_SECONDS.find((seconds) => this.#x(seconds * 1000) >= TICK_SPACING_MIN) ?? 14_400);
    const ticks = Array.from({ length: Math.ceil(this.lengthMs / stepMs) }, (_, count) => {
      const x = this.#x(count * stepMs);
      return html`<path class="grid" d="M${x} 0V${height}"/><text class="faint" x="${x + 3}" y="14">${clockTime(count * stepMs)}</text>`;
    });
    const marks = findings.map(({ weight, check, atMs, text }) => {
      const x = Math.min(this.#x(atMs), this.width - 2);
      return html`<path class="mark ${weight}" d="M${x} 0V${height}"><title>${check}: ${text}</title></path>`;
    });
    return html`<div class="figure"><svg width="${LABELS_WIDTH}" height="${height}">${this.#labels}</svg>
<div tabindex="0"><svg width="${this.width}" height="${height}">${ticks}${this.#shapes}${marks}</svg></div></div>`;
  }

  #x(atMs: number): number {
    return (atMs / this.lengthMs) * this.width;
  }

  #row(label: string, height: number): number {
    const top = this.#height;
    this.#height += height;
    this.#labels.push(html`<text x="0" y="${top + 15}">${label}</text>`);
    this.#shapes.push(html`<path class="grid" d="M0 ${this.#height}H${this.width}"/>`);
    return top;
  }
}
