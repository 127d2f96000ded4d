// `run` and `lock`, which differ only in what they do about a lost tenure and a long wait.
import { type Command, CommanderError, InvalidArgumentError, Option } from "commander";
import { unreachable } from "../base/assert.js";
import { OptionError } from "../base/errors.js";
import type { Plan, Progress } from "../tools/guard/contender.js";
import { RunError, type RunFailure } from "../tools/guard/run-error.js";
import { writeError } from "../tools/guard/write-error.js";
import { accessOf, clientCommand } from "./client-command.js";
import { COMMAND_ARGUMENT } from "./command-words.js";
import { EXIT, isExpected } from "./failure.js";
import { type ClientOptions, durationArgument, jsonOption, nameArgument } from "./options.js";
import { jsonOf, printable } from "./output.js";

interface RunOptions extends ClientOptions {
  readonly ttl: number;
  readonly grace: number;
  readonly id?: string;
  readonly value?: string;
  readonly replaceStale?: boolean;
  readonly wait?: boolean;
  readonly timeout?: number;
}

type Event = Progress | { readonly event: "failed"; readonly reason: string; readonly exitCode: number };

/** Below this, the margins before a deadline are no longer than a busy machine's delays. */
const TTL_MIN_MS = 2000;

const EXIT_FOR: Readonly<Record<RunFailure, number>> = {
  lost: EXIT.lost,
  busy: EXIT.busy,
  "no-process": EXIT.notRun,
  unsupported: EXIT.notRun,
  "not-executable": EXIT.notExecutable,
  "not-found": EXIT.notFound,
};

const SHARED_HELP = `
The command gets its fencing token in TENURE_TOKEN. Its whole process group is dead
before the lock is released or its lease can expire.

Exits with the command's code (128+n after signal n), or:`;

const NOT_RUN_HELP = `
  125  tenure itself failed
  126  the command is not executable
  127  the command was not found`;

const RUN_HELP = `${SHARED_HELP}${NOT_RUN_HELP}

Examples:
  tenure run cron -- ./job.sh
  tenure run scheduler --ttl 30s --id web-1 --value 10.0.0.7:80 -- node scheduler.js`;

const LOCK_HELP = `${SHARED_HELP}
  123  the lock was lost before the command finished
  124  the lock was not free (--no-wait, --timeout)${NOT_RUN_HELP}

Examples:
  tenure lock migrate --timeout 5m -- ./migrate.sh
  tenure lock backup --no-wait -- sh -c 'pg_dump app > "app-$TENURE_TOKEN.sql"'`;

export function addRunCommands(program: Command): void {
  contenderCommand(program, "run", RUN_HELP).description(
    "run a command on exactly one contender; the others stand by",
  );
  const timeout = new Option("--timeout <duration>", "give up after waiting this long");
  contenderCommand(program, "lock", LOCK_HELP)
    .description("run a command once, under a lock")
    .option("--no-wait", "give up at once if the lock is held")
    .addOption(timeout.argParser(durationArgument).conflicts("wait"));
}

function contenderCommand(program: Command, verb: "run" | "lock", help: string): Command {
  const ttl = new Option("--ttl <duration>", "how long others wait if this process dies or is cut off");
  const grace = new Option("--grace <duration>", "how long the command may take to stop, before SIGKILL");
  return clientCommand(program, verb, help, jsonOption("write progress on stderr as JSON"))
    .usage("<name> [options] -- <command...>")
    .argument("<name>", "the election or lock", nameArgument)
    .argument(`<${COMMAND_ARGUMENT}...>`, "the program, and all that follows it as its arguments")
    .addOption(ttl.argParser(ttlArgument).default(10_000, "10s"))
    .addOption(grace.argParser(durationArgument).default(5000, "5s"))
    .option("--id <id>", "names this contender to others (default: a unique one)", nameArgument)
    .option("--value <text>", "shown to others, such as an address")
    .option("--replace-stale", "first remove keys with this --id; only if their process is dead")
    .exitOverride(({ exitCode, code, message }) => {
      // The usual 2 could be taken for the command's own code.
      throw new CommanderError(exitCode === 0 ? 0 : EXIT.notRun, code, message);
    })
    .action((name: string, command: string[], options: RunOptions) => run(verb, name, command, options));
}

const TTL_MAX_MS = 365 * 24 * 3_600_000;

function ttlArgument(text: string): number {
  const ttlMs = durationArgument(text);
  if (ttlMs > TTL_MAX_MS) throw new InvalidArgumentError("Use at most 8760h, which is a year.");
  if (ttlMs >= TTL_MIN_MS) return ttlMs;
  throw new InvalidArgumentError("Use at least 2s, which leaves time to stop the command.");
}

async function run(verb: string, name: string, command: string[], options: RunOptions): Promise<void> {
  const { endpoints, id, value, ttl: ttlMs, grace: graceMs, replaceStale = false } = options;
  const waitLimitMs = options.wait === false ? 0 : options.timeout;
  const again = verb === "run";
  const plan: Omit<Plan, "access"> = {
    endpoints,
    name,
    command,
    id,
    value,
    ttlMs,
    graceMs,
    replaceStale,
    again,
    waitLimitMs,
  };
  const tell = (event: Event): void =>
    writeError(options.json ? jsonOf({ name, ...event }) : `tenure: ${printable(describe(name, event))}`);
  try {
    if (replaceStale && id === undefined) {
      throw new OptionError("--replace-stale needs an --id that stays the same across restarts");
    }
    const { runUnderLock } = await import("../tools/guard/contender.js");
    process.exitCode = await runUnderLock({ ...plan, access: await accessOf(options) }, tell);
  } catch (error) {
    if (!isExpected(error)) throw error;
    const exitCode = error instanceof RunError ? EXIT_FOR[error.kind] : EXIT.notRun;
    tell({ event: "failed", reason: error.message, exitCode });
    process.exitCode = exitCode;
  }
}

function describe(name: string, event: Event): string {
  switch (event.event) {
    case "waiting":
      return `waiting for ${name}, which ${event.holder.id} holds with token ${event.holder.token}`;
    case "retrying":
      return `trying again: ${event.reason}`;
    case "won":
      return `won ${name} with token ${event.token}, as ${event.id} (pid ${event.pid})`;
    case "stuck":
      return (
        `keeping ${name} until process group ${event.group} ends, since SIGKILL has not ended it ` +
        `(pids: ${event.pids.join(", ") || "hidden"}); it may be another user's, or stuck in the kernel`
      );
    case "lost":
      return `lost ${name} (token ${event.token}) and stopped the command: ${event.reason}`;
    case "finished":
      return `letting go of ${name} (token ${event.token}): the command ended with code ${event.exitCode}`;
    case "failed":
      return event.reason;
    default:
      return unreachable(event);
  }
}
