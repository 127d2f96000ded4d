// What the measures of growth share: one job at two sizes, on members whose event loop is watched.

import { type ServerProcess, startCluster } from "../harness/servers.js";
import { until } from "../harness/until.js";
import { alwaysUnder, type Figure, type Measure } from "./measure.js";

const METER = new URL("hold-meter.js", import.meta.url).href;
const FACTOR = 10;

export interface Growth {
  readonly name: string;
  readonly members: number;
  /** What the sizes count. */
  readonly things: string;
  readonly usualSize: number;
  readonly quickSize: number;
  readonly figures: readonly Figure[];
  job(members: ServerProcess[], size: number, quick: boolean): Promise<number[]>;
}

/** Does the job at the usual size and at ten times it, each on a new cluster. */
export function growthMeasure({
  name,
  members,
  things,
  usualSize,
  quickSize,
  figures,
  job,
}: Growth): Measure {
  const figuresAt = (size: number): Figure[] =>
    figures.map((figure) => ({
      ...figure,
      title: `${size.toLocaleString("en-US")} ${things}: ${figure.title}`,
    }));
  const runAt = async (size: number, quick: boolean): Promise<number[]> => {
    const cluster = await startCluster("tenure", members);
    try {
      await Promise.all(cluster.members.map((member) => member.kill("SIGTERM")));
      cluster.members.forEach(addMeter);
      await Promise.all(cluster.members.map((member) => member.start()));
      await longestHoldMs(cluster.members);
      return await job(cluster.members, size, quick);
    } finally {
      await cluster.remove();
    }
  };
  return {
    name,
    programs: ["tenure"],
    members: 0,
    rounds: 1,
    fresh: true,
    figures: [...figuresAt(usualSize), ...figuresAt(FACTOR * usualSize)],
    async round(_, quick) {
      const size = quick ? quickSize : usualSize;
      return [...(await runAt(size, quick)), ...(await runAt(FACTOR * size, quick))];
    },
  };
}

/** From its next start. */
export function addMeter({ command }: ServerProcess): void {
  command.splice(1, 0, "--import", METER);
}

export function holdFigure(when: string): Figure {
  return { title: `longest hold of the event loop ${when}`, unit: "ms", target: alwaysUnder(50, "ms") };
}

/** On any of these members, since it was last asked. */
export async function longestHoldMs(members: readonly ServerProcess[]): Promise<number> {
  const holds = members.map(async (member) => {
    const from = member.output.length;
    member.child.kill("SIGUSR2");
    const report = () => /longest hold: (\S+) ms\n/.exec(member.output.slice(from))?.[1];
    return Number(await until(report, { what: "a member to report its longest hold" }));
  });
  return Math.max(...(await Promise.all(holds)));
}

export async function secondsFor(work: () => Promise<unknown>): Promise<number> {
  const beganMs = performance.now();
  await work();
  return (performance.now() - beganMs) / 1000;
}
