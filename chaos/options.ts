import { spawnSync } from "node:child_process";
import { randomInt } from "node:crypto";
import { existsSync, readdirSync } from "node:fs";
import { resolve } from "node:path";
import { parseArgs } from "node:util";
import type { Program } from "../harness/servers.js";
import { BUGS } from "../sim/planted/bugs.js";
import { parseDuration } from "../src/base/duration.js";
import { messageOf, OptionError } from "../src/base/errors.js";
import { LEVEL_RUN_MIN_MS } from "./judge/level.js";
import { DEFECTS, LEAK } from "./planted/defects.js";
import { FAULT_KINDS, type FaultKind } from "./schedule.js";

const DURATION_MAX_MS = 24 * 3_600_000;
const RATE_MAX = 5000;

export const USAGE = `usage: npm run chaos -- [options]

  --duration TIME   how long to start new faults, from 1s to 24h (default: 1m)
  --seed N          fixes the schedule of faults (default: a random one)
  --against NAME    tenure or etcd (default: tenure)
  --rate N          register operations a second, at most ${RATE_MAX} (default: 100)
  --faults LIST     some of ${FAULT_KINDS.join(",")} (default: all)
  --patience TIME   how long the cluster may take to recover (default: 2m)
  --out DIR         for the timeline, and the logs of a failure (default: chaos-NAME-SEED)
  --plant BUG       run with this bug, to see it caught; may be repeated
  --keep-going      do not stop at the first violation

Exits with 0 for ok, 1 for illegal, 2 for bad usage and 3 for unknown.`;

export interface Options {
  readonly durationMs: number;
  readonly seed: number;
  readonly program: Program;
  readonly rate: number;
  readonly faults: readonly FaultKind[];
  readonly patienceMs: number;
  readonly out: string;
  readonly planted: readonly string[];
  readonly keepGoing: boolean;
}

/** Undefined if help was asked for. */
export function readOptions(args: string[]): Options | undefined {
  const values = parse(args);
  if (values.help) return undefined;
  const program = oneOf("--against", values.against, ["tenure", "etcd"] as const);
  const seed = whole("--seed", values.seed ?? `${randomInt(1e6)}`, 0, Number.MAX_SAFE_INTEGER);
  const bugs = [...Object.keys(DEFECTS), ...Object.keys(BUGS)];
  const options = {
    durationMs: period("--duration", values.duration),
    seed,
    program,
    rate: whole("--rate", values.rate, 1, RATE_MAX),
    faults: values.faults.split(",").map((kind) => oneOf("--faults", kind.trim(), FAULT_KINDS)),
    patienceMs: period("--patience", values.patience),
    out: values.out === undefined ? freeDirectory(`chaos-${program}-${seed}`) : resolve(values.out),
    planted: (values.plant ?? []).map((bug) => oneOf("--plant", bug, bugs)),
    keepGoing: values["keep-going"],
  };
  if (!isFree(options.out)) throw new OptionError(`--out ${options.out} is not empty; name a new directory`);
  if (program === "etcd" && values.plant) throw new OptionError("--plant works only against tenure");
  if (options.planted.includes(LEAK) && options.durationMs < LEVEL_RUN_MIN_MS)
    throw new OptionError(
      `a short run does not judge memory, so --plant "${LEAK}" needs --duration ${LEVEL_RUN_MIN_MS / 60_000}m or more`,
    );
  if (!existsSync("/proc/net/tcp")) throw new OptionError("a run needs Linux's /proc; try it in a container");
  if (program === "etcd" && spawnSync("etcd", ["--version"]).error)
    throw new OptionError("--against etcd needs etcd on the PATH");
  return options;
}

function parse(args: string[]) {
  const text = (fallback: string) => ({ type: "string", default: fallback }) as const;
  const options = {
    duration: text("1m"),
    seed: { type: "string" },
    against: text("tenure"),
    rate: text("100"),
    faults: text(FAULT_KINDS.join()),
    patience: text("2m"),
    out: { type: "string" },
    plant: { type: "string", multiple: true },
    "keep-going": { type: "boolean", default: false },
    help: { type: "boolean", short: "h" },
  } as const;
  try {
    return parseArgs({ args, options }).values;
  } catch (error) {
    throw new OptionError(`${messageOf(error)}\n${USAGE}`);
  }
}

function oneOf<T extends string>(flag: string, text: string, choices: readonly T[]): T {
  const chosen = choices.find((choice) => choice === text);
  if (chosen !== undefined) return chosen;
  throw new OptionError(`${flag} cannot be ${JSON.stringify(text)}. It takes:\n  ${choices.join("\n  ")}`);
}

function whole(flag: string, text: string, least: number, most: number): number {
  if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
  throw new OptionError(`${flag} is a whole number from ${least} to ${most}, not ${JSON.stringify(text)}`);
}

function period(flag: string, text: string): number {
  const periodMs = parseDuration(text);
  if (periodMs >= 1000 && periodMs <= DURATION_MAX_MS) return periodMs;
  throw new OptionError(`${flag} is from 1s to 24h, not ${JSON.stringify(text)}`);
}

function isFree(path: string): boolean {
  return !existsSync(path) || readdirSync(path).length === 0;
}

/** A second run of a seed must not overwrite the logs of the first. */
function freeDirectory(name: string): string {
  let path = resolve(name);
  for (let number = 2; !isFree(path); number++) path = resolve(`${name}-${number}`);
  return path;
}
