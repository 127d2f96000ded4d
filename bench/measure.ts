// What a measure is. To add one, write it in measures/ and list it in measures/index.ts.
import type { Cluster, Program } from "../harness/servers.js";

export const VALUE_BYTES = 256;

export interface Measure {
  /** What to type after `npm run bench --`. */
  readonly name: string;
  readonly programs: readonly Program[];
  /** 0 if its round starts its own. */
  readonly members: number;
  /** For a cluster that is not a plain one. */
  start?(program: Program): Promise<Cluster>;
  readonly rounds: number;
  /** Whether each round gets a new cluster. If not, one serves them all, after a round to warm it up. */
  readonly fresh: boolean;
  readonly figures: readonly Figure[];
  /**
   * Resolves to one number for each figure, or rejects if the work was not done. With `quick` it does
   * just enough to show that it works.
   */
  round(cluster: Cluster, quick: boolean): Promise<number[]>;
}

export const BOTH: readonly Program[] = ["tenure", "etcd"];

/** One row of the table. */
export interface Figure {
  readonly title: string;
  readonly unit: string;
  /** Where a round gives up, so that this value stands for any greater one. */
  readonly ceiling?: number;
  readonly target?: Target | undefined;
}

export interface Target {
  readonly text: string;
  /** `ratio` is Tenure's median over etcd's. */
  met(tenure: Summary, ratio: number): boolean;
}

export interface Summary {
  readonly median: number;
  readonly min: number;
  readonly max: number;
}

export function ratioAtLeast(bound: number): Target {
  return { text: `ratio ≥ ${bound}`, met: (_, ratio) => ratio >= bound };
}

export function ratioAtMost(bound: number): Target {
  return { text: `ratio ≤ ${bound}`, met: (_, ratio) => ratio <= bound };
}

export function alwaysUnder(bound: number, unit: string): Target {
  return { text: `under ${bound} ${unit}`, met: ({ max }) => max < bound };
}

export const NEVER: Target = { text: "none", met: ({ max }) => max === 0 };

export function membersText(members: number): string {
  return members === 1 ? "1 member" : `${members} members`;
}

/** A figure counts only if the work behind it was done. */
export function check(done: unknown, otherwise: string): asserts done {
  if (!done) throw new Error(otherwise);
}
