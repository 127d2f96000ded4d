import { Command, InvalidArgumentError, Option } from "commander";
import { huntPlanted } from "./planted/hunt.js";
import { playSeed } from "./runner/outcome.js";
import { inParallel, playInChild, seedsFrom } from "./runner/pool.js";
import { Summary } from "./runner/summary.js";
import { seconds } from "./timeline.js";

const FAILURES_MAX = 5;
const DEFAULT_LAST_SEED = 100;

interface Options {
  readonly seed?: number;
  readonly timeline?: boolean;
  readonly seeds?: { readonly first: number; readonly last?: number };
  readonly minutes?: number;
  readonly jobs: number;
  readonly planted?: true | string;
  readonly known?: boolean;
}

function whole(text: string, least = 0): number {
  if (/^\d{1,15}$/.test(text) && Number(text) >= least) return Number(text);
  throw new InvalidArgumentError(`Give a whole number from ${least} up.`);
}

function positive(text: string): number {
  if (Number(text) > 0) return Number(text);
  throw new InvalidArgumentError("Give a number above 0.");
}

function range(text: string): Options["seeds"] {
  const [, first, last] = /^(\d+)\.\.(\d+)?$/.exec(text) ?? [];
  if (first === undefined)
    throw new InvalidArgumentError("Give a range such as 1..100, or 5000.. for no end.");
  return { first: whole(first), last: last === undefined ? undefined : whole(last, whole(first)) };
}

async function playOne(seed: number, withTimeline: boolean): Promise<boolean> {
  const { failure, virtualMs, digest } = await playSeed(seed, withTimeline ? console.log : undefined);
  console.log(
    failure?.report ?? `seed ${seed} passed: ${seconds(virtualMs)} of virtual time, trace ${digest}`,
  );
  return failure === undefined;
}

async function playMany({ seeds, minutes, jobs }: Options): Promise<boolean> {
  const summary = new Summary();
  const startMs = performance.now();
  const endMs = startMs + (minutes ?? Number.POSITIVE_INFINITY) * 60_000;
  const last = seeds?.last ?? (seeds || minutes ? Number.POSITIVE_INFINITY : DEFAULT_LAST_SEED);
  const queue = seedsFrom(
    seeds?.first ?? 1,
    last,
    () => performance.now() < endMs && summary.failedSeeds.length < FAILURES_MAX,
  );
  await inParallel(jobs, async () => {
    for await (const outcome of playInChild(queue)) {
      summary.add(outcome);
      if (outcome.failure)
        console.log(
          `${outcome.failure.report}\nReplay it: npm run sim -- --seed ${outcome.seed} --timeline\n`,
        );
    }
  });
  console.log(summary.format(performance.now() - startMs));
  return summary.failedSeeds.length === 0;
}

const options = new Command("npm run sim --")
  .description("Runs production members and clients under faults, on virtual time.")
  .addOption(
    new Option("--seed <N>", "play one seed")
      .argParser((text) => whole(text))
      .conflicts(["seeds", "minutes", "planted"]),
  )
  .option("--timeline", "with --seed: print all that happened")
  .option("--seeds <A..B>", `play a range of seeds (default: 1..${DEFAULT_LAST_SEED})`, range)
  .option("--minutes <M>", "start no seed after so many real minutes", positive)
  .option("--jobs <J>", "how many processes play at once", (text) => whole(text, 1), 1)
  .addOption(
    new Option("--planted [name]", "show that each planted bug, or this one, is caught").conflicts("minutes"),
  )
  .option("--known", "with --planted: first play the seed that is known to catch each bug")
  .parse()
  .opts<Options>();

function play(): Promise<boolean> {
  if (options.planted)
    return huntPlanted({ ...options, only: options.planted === true ? undefined : options.planted });
  return options.seed === undefined ? playMany(options) : playOne(options.seed, options.timeline ?? false);
}

process.exitCode = (await play()) ? 0 : 1;
