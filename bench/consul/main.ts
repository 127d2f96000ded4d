// npm run bench:consul [-- NAME...] [--quick]. The table goes to stdout, and progress to stderr.
import { parseArgs } from "node:util";
import { cleanUpOnExit } from "../../harness/directory.js";
import { startCluster } from "../../harness/servers.js";
import { messageOf } from "../../src/base/errors.js";
import { describeMachine } from "../machine.js";
import { check } from "../measure.js";
import { HEADING, rowsOf } from "../table.js";
import { type ConsulMeasure, MEASURES } from "./measures.js";
import {
  consulVersion,
  isIsolated,
  leaderAmong,
  rerunIsolated,
  type Servers,
  startConsul,
} from "./servers.js";

/** The programs take turns, so that a machine that drifts treats both alike. */
async function run(measure: ConsulMeasure, quick: boolean): Promise<string[]> {
  const side = (name: string, start: () => Promise<Servers>) => {
    return { name, start, servers: undefined as Servers | undefined, rounds: [] as number[][] };
  };
  const tenure = side("tenure", () => startCluster("tenure", measure.members));
  const consul = side("consul", () => startConsul(measure.members));
  try {
    // Round 0 warms up.
    for (let round = quick || measure.fresh ? 1 : 0; round <= (quick ? 1 : measure.rounds); round++) {
      for (const each of round % 2 === 1 ? [tenure, consul] : [consul, tenure]) {
        if (measure.fresh) await each.servers?.remove();
        if (measure.fresh || !each.servers) each.servers = await each.start();
        const values = await measure.round(await leaderAmong(each.servers), quick, each.servers.members);
        console.error(
          `${measure.name} on ${each.name}, round ${round}: ${values.map((value) => value.toFixed(1))}`,
        );
        if (round > 0) each.rounds.push(values);
      }
    }
  } finally {
    await Promise.all([tenure.servers?.remove(), consul.servers?.remove()]);
  }
  return rowsOf(measure, { tenure: tenure.rounds, etcd: consul.rounds }, quick);
}

async function main(): Promise<void> {
  const { values, positionals } = parseArgs({
    options: { quick: { type: "boolean" } },
    allowPositionals: true,
  });
  const { quick = false } = values;
  const names = MEASURES.map(({ name }) => name);
  for (const word of positionals)
    check(names.includes(word), `no measure is called ${JSON.stringify(word)}; there are ${names.join(" ")}`);
  if (!isIsolated()) {
    process.exitCode = rerunIsolated();
    return;
  }
  const machine = [`- ${consulVersion()}`, ...describeMachine()];
  cleanUpOnExit();
  const rows = HEADING.map((line) => line.replace("etcd", "Consul"));
  for (const measure of MEASURES) {
    if (positionals.length === 0 || positionals.includes(measure.name))
      rows.push(...(await run(measure, quick)));
  }
  const note = quick
    ? "**A quick run only shows that the benchmark works. These are not measurements.**"
    : "Each figure is the median of its rounds, with the least and the greatest. The ratio is Tenure's over Consul's.";
  console.log(["", note, "", ...rows, "", ...machine].join("\n"));
}

await main().catch((error) => {
  console.error(`bench: ${messageOf(error)}`);
  process.exitCode = 1;
});
