import { relative } from "node:path";
import { expect } from "vitest";
import { Dice } from "../../sim/random.js";

/** Far above what any fuzzer's input needs, and far below what a length of 32 bits can ask for. */
export const BUFFER_MAX_BYTES = 32 * 2 ** 20;

export interface Plan {
  /** How many seeds to play at least, unless FUZZ_RUNS says. */
  readonly runs: number;
  /** Outcomes that must occur, so that a fuzzer cannot pass by having everything refused at the door. */
  readonly reaches: readonly string[];
}

export type Count = (outcome: string) => void;

/** A change to a schema changes what a seed draws, so a rare outcome gets this many times the seeds to occur. */
const PATIENCE = 30;

/**
 * Plays a run for each seed, from FUZZ_SEED on. A run depends on its seed alone, throws at a fault, and counts
 * what became of each input.
 */
export async function fuzz(
  { runs, reaches }: Plan,
  run: (dice: Dice, count: Count, seed: number) => unknown,
  env = process.env,
): Promise<void> {
  const [first, asked] = [Number(env.FUZZ_SEED ?? 1), Number(env.FUZZ_RUNS ?? runs)];
  if (!Number.isSafeInteger(first) || first < 0 || !Number.isSafeInteger(asked) || asked < 1)
    throw new Error("FUZZ_SEED is a whole number, and FUZZ_RUNS one of at least 1");
  const counts: Record<string, number> = {};
  const count: Count = (outcome) => {
    counts[outcome] = (counts[outcome] ?? 0) + 1;
  };
  // A replay is too short to reach everything.
  const missed = () => (asked < runs ? [] : reaches.filter((outcome) => !(outcome in counts)));
  for (let done = 0; done < asked || (missed().length > 0 && done < PATIENCE * runs); done++) {
    const seed = first + done;
    try {
      await withBoundedBuffers(() => run(new Dice(seed), count, seed));
    } catch (cause) {
      const file = relative(".", expect.getState().testPath);
      throw new Error(`repeat with FUZZ_SEED=${seed} FUZZ_RUNS=1 npx vitest run ${file}`, { cause });
    }
  }
  const tally = JSON.stringify(counts, Object.keys(counts).sort());
  if (env.FUZZ_RUNS) console.log(tally);
  expect(missed(), `outcomes that were not reached, among ${tally}`).toEqual([]);
}

/** The system lends memory that is never touched for nothing, so only the request shows such a fault. */
async function withBoundedBuffers(run: () => unknown): Promise<void> {
  const { alloc, allocUnsafe, allocUnsafeSlow } = Buffer;
  const originals = { alloc, allocUnsafe, allocUnsafeSlow };
  let largestBytes = 0;
  for (const [name, original] of Object.entries(originals)) {
    const measured = (bytes: number, ...rest: unknown[]): Buffer => {
      largestBytes = Math.max(largestBytes, bytes);
      return Reflect.apply(original, Buffer, [bytes, ...rest]);
    };
    Object.assign(Buffer, { [name]: measured });
  }
  try {
    await run();
  } finally {
    Object.assign(Buffer, originals);
  }
  if (largestBytes > BUFFER_MAX_BYTES) throw new Error(`a buffer of ${largestBytes} bytes was asked for`);
}
