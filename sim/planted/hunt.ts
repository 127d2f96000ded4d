import { inParallel, playInChild, seedsFrom } from "../runner/pool.js";
import { BUGS } from "./bugs.js";

/** A bug that outlasts this many seeds counts as missed. */
const SEEDS_MAX = 300;

interface Hunt {
  readonly only: string | undefined;
  readonly seeds?: { readonly first: number; readonly last?: number };
  readonly jobs: number;
}

/** Plays the ordinary seeds against each planted bug in turn. Resolves to whether all were caught. */
export async function huntPlanted({ only, seeds, jobs }: Hunt): Promise<boolean> {
  const names = Object.keys(BUGS).filter((name) => name === (only ?? name));
  if (names.length === 0) {
    console.error(`no planted bug is named "${only}". Choose from:\n  ${Object.keys(BUGS).join("\n  ")}`);
    return false;
  }
  const first = seeds?.first ?? 1;
  const last = seeds?.last ?? first + SEEDS_MAX - 1;
  const queue = names.values();
  let caught = 0;
  console.log(`${"planted bug".padEnd(50)} seeds  caught by`);
  await inParallel(jobs, async () => {
    for (const name of queue) {
      const found = await hunt(name, first, last);
      if (found) caught++;
      const count = (found?.seed ?? last) - first + 1;
      console.log(`${name.padEnd(50)} ${String(count).padStart(5)}  ${found?.checker ?? "NOT CAUGHT"}`);
      if (found && only) console.log(found.report);
    }
  });
  console.log(`${caught} of ${names.length} caught`);
  return caught === names.length;
}

async function hunt(
  name: string,
  first: number,
  last: number,
): Promise<{ seed: number; checker: string; report: string } | undefined> {
  for await (const { seed, failure } of playInChild(seedsFrom(first, last), name)) {
    if (failure) return { seed, ...failure };
  }
  return undefined;
}
