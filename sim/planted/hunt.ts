import { inParallel, playInChild, seedsFrom } from "../runner/pool.js";
import { BUGS } from "./bugs.js";
import { CATCHERS } from "./catchers.js";

/** A bug that outlasts this many seeds counts as missed. */
const SEEDS_MAX = 300;

interface Hunt {
  readonly only: string | undefined;
  readonly seeds?: { readonly first: number; readonly last?: number };
  readonly jobs: number;
  /** Begin each hunt with the seed in `CATCHERS`. */
  readonly known?: boolean;
}

/** Plays the ordinary seeds against each planted bug in turn. Resolves to whether all were caught. */
export async function huntPlanted({ only, seeds, jobs, known }: Hunt): Promise<boolean> {
  const names = Object.keys(BUGS).filter((name) => name === (only ?? name));
  if (names.length === 0) {
    console.error(`no planted bug is named "${only}". Choose from:\n  ${Object.keys(BUGS).join("\n  ")}`);
    return false;
  }
  const first = seeds?.first ?? 1;
  const last = seeds?.last ?? first + SEEDS_MAX - 1;
  const queue = names.values();
  const catchers: number[] = [];
  console.log(`${"planted bug".padEnd(50)} seeds   seed  caught by`);
  await inParallel(jobs, async () => {
    for (const name of queue) {
      const order = [...new Set([...(known ? [CATCHERS[name] ?? first] : []), ...seedsFrom(first, last)])];
      const found = await hunt(name, order.values());
      if (found) catchers.push(found.seed);
      const count = found ? order.indexOf(found.seed) + 1 : order.length;
      const figures = `${String(count).padStart(5)} ${String(found?.seed ?? "").padStart(6)}`;
      console.log(`${name.padEnd(50)} ${figures}  ${found?.checker ?? "NOT CAUGHT"}`);
      if (found && only) console.log(found.report);
    }
  });
  console.log(`${catchers.length} of ${names.length} caught`);
  return (await passUnplanted(new Set(catchers).values(), jobs)) && catchers.length === names.length;
}

/** A seed that fails anyway has caught nothing. */
async function passUnplanted(seeds: Iterator<number>, jobs: number): Promise<boolean> {
  let passed = true;
  await inParallel(jobs, async () => {
    for await (const { failure } of playInChild(seeds)) {
      if (failure) console.log(`With no bug planted, ${failure.report}`);
      passed &&= failure === undefined;
    }
  });
  return passed;
}

async function hunt(
  name: string,
  seeds: Iterator<number>,
): Promise<{ seed: number; checker: string; report: string } | undefined> {
  for await (const { seed, failure } of playInChild(seeds, name)) {
    if (failure) return { seed, ...failure };
  }
  return undefined;
}
