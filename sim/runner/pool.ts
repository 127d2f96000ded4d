import { fork } from "node:child_process";
import { once } from "node:events";
import type { Outcome } from "./outcome.js";

/** A seed takes about a second, so one that takes this long is in a loop that lets no virtual time pass. */
const SEED_MAX_REAL_MS = 120_000;

/** Nearly all that a seed allocates dies young. */
const NODE_FLAGS = ["--max-semi-space-size=64", "--single-threaded-gc"];

/** Plays seeds in a child process, taking each only when the outcome before has been used. */
export async function* playInChild(seeds: Iterator<number>, bug?: string): AsyncGenerator<Outcome> {
  const child = fork(new URL("./player.js", import.meta.url), bug === undefined ? [] : [bug], {
    execArgv: NODE_FLAGS,
  });
  const exited = new AbortController();
  child.once("exit", () => exited.abort());
  const answer = async (awaited: string): Promise<Outcome> => {
    const watchdog = setTimeout(() => child.kill("SIGKILL"), SEED_MAX_REAL_MS);
    try {
      return (await once(child, "message", { signal: exited.signal }))[0];
    } catch (cause) {
      throw new Error(`${awaited} crashed its process or hung for ${SEED_MAX_REAL_MS / 1000} s`, { cause });
    } finally {
      clearTimeout(watchdog);
    }
  };
  try {
    await answer("loading the simulator");
    for (let seed = seeds.next(); !seed.done; seed = seeds.next()) {
      child.send(seed.value);
      yield await answer(`seed ${seed.value}`);
    }
  } finally {
    child.kill("SIGKILL");
  }
}

export function* seedsFrom(first: number, last: number, goOn = (): boolean => true): Generator<number> {
  for (let seed = first; seed <= last && goOn(); seed++) yield seed;
}

/** Runs so many copies of a job side by side. */
export async function inParallel(jobs: number, job: () => Promise<void>): Promise<void> {
  await Promise.all(Array.from({ length: jobs }, job));
}
