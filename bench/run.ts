import { type Cluster, type Program, startCluster } from "../harness/servers.js";
import { messageOf } from "../src/base/errors.js";
import type { Measure } from "./measure.js";

/** For each program, what each of its rounds returned. */
export type Samples = Record<Program, number[][]>;

/** Runs the rounds of a measure. The programs take turns, so that a machine that drifts treats both alike. */
export async function run(measure: Measure, quick: boolean, say: (line: string) => void): Promise<Samples> {
  const samples: Samples = { tenure: [], etcd: [] };
  const clusters = new Map<Program, Cluster>();
  const play = async (program: Program, label: string): Promise<number[]> => {
    const cluster =
      clusters.get(program) ?? (await (measure.start?.(program) ?? startCluster(program, measure.members)));
    clusters.set(program, cluster);
    const values = await measure.round(cluster, quick).catch((cause) => {
      throw new Error(`on ${program}, ${label}: ${messageOf(cause)}`, { cause });
    });
    say(`${measure.name} on ${program}, ${label}: ${values.map((value) => value.toFixed(1)).join(", ")}`);
    if (measure.fresh && clusters.delete(program)) await cluster.remove();
    return values;
  };
  try {
    if (!measure.fresh && !quick) for (const program of measure.programs) await play(program, "warm-up");
    for (let round = 1; round <= (quick ? 1 : measure.rounds); round++) {
      const order = round % 2 === 1 ? measure.programs : measure.programs.toReversed();
      for (const program of order) samples[program].push(await play(program, `round ${round}`));
    }
    return samples;
  } finally {
    await Promise.all([...clusters.values()].map((cluster) => cluster.remove()));
  }
}
