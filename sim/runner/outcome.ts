import { marks } from "../../src/base/coverage.js";
import { Failure } from "../failure.js";
import { fuzz } from "../fuzz/run.js";
import { World } from "../world.js";

/** What came of one seed, in a form that can cross between processes. */
export interface Outcome {
  readonly seed: number;
  readonly virtualMs: number;
  readonly digest: string;
  /** The coverage marks that it passed. */
  readonly marks: readonly string[];
  readonly failure?: { readonly checker: string; readonly report: string };
}

export async function playSeed(seed: number, onTimeline?: (text: string) => void): Promise<Outcome> {
  const before = new Map(marks);
  const world = new World(seed);
  const failure = await fuzz(world).then(
    () => undefined,
    (error) => {
      if (!(error instanceof Failure)) throw error;
      return { checker: error.checker, report: error.message };
    },
  );
  onTimeline?.(world.timeline.format());
  const passed = [...marks].filter(([name, count]) => count > (before.get(name) ?? 0)).map(([name]) => name);
  return { seed, virtualMs: world.time.nowMs, digest: world.timeline.digest, marks: passed, failure };
}
