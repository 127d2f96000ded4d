// Runs test/fuzz/ on fresh seeds, round after round, until the time is up or one fails.
import { spawn } from "node:child_process";
import { randomInt } from "node:crypto";
import { once } from "node:events";
import { parseArgs } from "node:util";

const USAGE = "usage: npm run fuzz -- [--minutes N] [--seed N] [--runs N] [FILE...]";
/** A loop that never yields is out of the reach of a test's own time limit. */
const ROUND_MAX_MS = 10 * 60_000;
/** So that a count in the input that sizes an array or a loop ends the run. */
const HEAP_MAX_MIB = 1024;

function readArguments() {
  const options = { minutes: { type: "string" }, seed: { type: "string" }, runs: { type: "string" } };
  try {
    const { values, positionals } = parseArgs({ options, allowPositionals: true });
    const { FUZZ_SEED = randomInt(2 ** 32), FUZZ_RUNS = 100 } = process.env;
    const { minutes = 5, seed = FUZZ_SEED, runs = FUZZ_RUNS } = values;
    if (!/^\d+(\.\d+)? \d{1,15} [1-9]\d*$/.test(`${minutes} ${seed} ${runs}`))
      throw new Error("--minutes takes a number, --seed a whole number, and --runs one of at least 1");
    return { minutes: Number(minutes), seed: Number(seed), runs: Number(runs), files: positionals };
  } catch (error) {
    console.error(`${error.message}\n${USAGE}`);
    process.exit(2);
  }
}

async function passes(seed, runs, files) {
  const NODE_OPTIONS = `${process.env.NODE_OPTIONS ?? ""} --max-old-space-size=${HEAP_MAX_MIB}`;
  const env = { ...process.env, NODE_OPTIONS, FUZZ_SEED: String(seed), FUZZ_RUNS: String(runs) };
  const command = ["node_modules/vitest/vitest.mjs", "run", `--testTimeout=${ROUND_MAX_MS}`, ...files];
  // In a group of its own, so that a worker that hangs can be ended with it.
  const child = spawn(process.execPath, command, { env, stdio: ["ignore", 1, 2], detached: true });
  const end = (why) => {
    console.error(`the round was ended: ${why}`);
    process.kill(-child.pid, "SIGKILL");
  };
  const timer = setTimeout(end, ROUND_MAX_MS, `it took over ${ROUND_MAX_MS / 60_000} minutes`);
  process.on("SIGINT", end).on("SIGTERM", end);
  const [code] = await once(child, "exit");
  process.off("SIGINT", end).off("SIGTERM", end);
  clearTimeout(timer);
  return code === 0;
}

const { minutes, seed: first, runs, files } = readArguments();
const endMs = performance.now() + minutes * 60_000;
let seed = first;
do {
  console.log(`seeds ${seed} to ${seed + runs - 1}`);
  if (!(await passes(seed, runs, files.length > 0 ? files : ["test/fuzz/"]))) {
    console.error(
      `To repeat the round: npm run fuzz -- --minutes 0 --seed ${seed} --runs ${runs} ${files.join(" ")}`,
    );
    process.exit(1);
  }
  seed += runs;
} while (performance.now() < endMs);
console.log(`no fault in seeds ${first} to ${seed - 1}`);
