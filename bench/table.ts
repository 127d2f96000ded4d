import type { Figure, Measure, Summary } from "./measure.js";
import type { Samples } from "./run.js";

const COLUMNS = ["Name", "Figure", "Tenure", "etcd", "Ratio", "Target", "Met"];
const NUMBER = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 3 });

export const HEADING = [line(COLUMNS), line(COLUMNS.map(() => "---"))];

/** The rows of one measure, in Markdown. A quick run is too small to be judged. */
export function rowsOf(
  measure: Pick<Measure, "name" | "figures">,
  samples: Samples,
  quick: boolean,
): string[] {
  const { name, figures } = measure;
  return figures.map((figure, index) => {
    const [tenure, etcd] = [samples.tenure, samples.etcd].map((rounds) =>
      summarize(rounds.map((values) => values[index] ?? Number.NaN)),
    );
    const { title, unit, target, ceiling = Infinity } = figure;
    const exact = tenure && etcd && Math.max(tenure.median, etcd.median) < ceiling;
    const ratio = exact ? tenure.median / etcd.median : Number.NaN;
    const judged = target && tenure && !quick;
    return line([
      name,
      unit === "" ? title : `${title} (${unit})`,
      cell(tenure, figure),
      cell(etcd, figure),
      Number.isFinite(ratio) ? NUMBER.format(ratio) : "",
      target?.text ?? "",
      judged ? (target.met(tenure, ratio) ? "yes" : "**no**") : "",
    ]);
  });
}

export function failedRow({ name }: Measure): string {
  return line([name, "**failed**", ...COLUMNS.slice(2).fill("")]);
}

function summarize(values: number[]): Summary | undefined {
  if (values.length === 0) return undefined;
  const middle = values.toSorted((a, b) => a - b).slice((values.length - 1) >> 1, (values.length >> 1) + 1);
  const median = middle.reduce((sum, value) => sum + value) / middle.length;
  return { median, min: Math.min(...values), max: Math.max(...values) };
}

function cell(summary: Summary | undefined, { ceiling = Infinity }: Figure): string {
  if (!summary) return "";
  const text = (value: number): string => `${value >= ceiling ? "over " : ""}${NUMBER.format(value)}`;
  const { median, min, max } = summary;
  return min === max ? text(median) : `${text(median)} (${text(min)} to ${text(max)})`;
}

function line(cells: string[]): string {
  return `| ${cells.join(" | ")} |`;
}
