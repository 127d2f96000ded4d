// npm run bench [-- NAME...] [--quick]. The table goes to stdout, and progress to stderr.
import { parseArgs } from "node:util";
import { cleanUpOnExit } from "../harness/directory.js";
import { messageOf } from "../src/base/errors.js";
import { describeMachine } from "./machine.js";
import type { Measure } from "./measure.js";
import { MEASURES } from "./measures/index.js";
import { run } from "./run.js";
import { failedRow, HEADING, rowsOf } from "./table.js";

const USAGE = `usage: npm run bench -- [NAME...] [--quick]
names: ${MEASURES.map(({ name }) => name).join(" ")}
A name's first word, such as puts, stands for all that begin with it.`;

function select(words: string[]): readonly Measure[] {
  const matches = (word: string, { name }: Measure): boolean => `${name}-`.startsWith(`${word}-`);
  const unknown = words.find((word) => !MEASURES.some((measure) => matches(word, measure)));
  if (unknown !== undefined) throw new Error(`no measure is called ${JSON.stringify(unknown)}\n${USAGE}`);
  return MEASURES.filter((measure) => words.length === 0 || words.some((word) => matches(word, measure)));
}

function fail(message: string): void {
  console.error(`bench: ${message}`);
  process.exitCode = 1;
}

async function main(): Promise<void> {
  const options = { quick: { type: "boolean" }, help: { type: "boolean", short: "h" } } as const;
  const { values, positionals } = parseArgs({ options, allowPositionals: true });
  const { quick = false, help } = values;
  if (help) return console.log(USAGE);
  const measures = select(positionals);
  const machine = describeMachine();
  cleanUpOnExit();

  const rows: string[] = [];
  for (const measure of measures) {
    try {
      rows.push(...rowsOf(measure, await run(measure, quick, console.error), quick));
    } catch (error) {
      fail(`${measure.name} failed: ${messageOf(error)}`);
      rows.push(failedRow(measure));
    }
  }
  const note = quick
    ? "**A quick run only shows that the benchmark works. These are not measurements.**"
    : "Each figure is the median of its rounds, with the least and the greatest. The ratio is Tenure's over etcd's.";
  console.log(["", note, "", ...HEADING, ...rows, "", ...machine].join("\n"));
}

await main().catch((error) => fail(messageOf(error)));
