import { type Command, InvalidArgumentError } from "commander";
import { splitEndpoints } from "../client/engines/endpoints.js";
import { engineOf } from "../client/engines/open.js";
import { clientCommand, targetOf } from "./client-command.js";
import { complain, EXIT } from "./failure.js";
import { tenuresText, timelineText } from "./history-text.js";
import { type ClientOptions, nameArgument } from "./options.js";
import { jsonOf, print, printable } from "./output.js";

const LIMIT_DEFAULT = 1000;
const LIMIT_MAX = 50_000;

const HELP = `
The newest comes last. Exits with 3 if there is no record of the name. Only Tenure's own server keeps a record.

Examples:
  tenure history cron
  tenure history --limit 20`;

export function addHistoryCommand(program: Command): void {
  clientCommand(program, "history", HELP)
    .description("print who led or held a name, for how long, and how each tenure ended")
    .argument(
      "[name]",
      "the election or lock; without it, all of them and the cluster's own events",
      nameArgument,
    )
    .option("--limit <count>", "print only the newest so many", limitArgument, LIMIT_DEFAULT)
    .action(history);
}

function limitArgument(text: string): number {
  if (/^[1-9]\d*$/.test(text) && Number(text) <= LIMIT_MAX) return Number(text);
  throw new InvalidArgumentError(`Give a whole number from 1 to ${LIMIT_MAX}.`);
}

async function history(
  name: string | undefined,
  options: ClientOptions & { readonly limit: number },
): Promise<void> {
  const { keepsNoHistory, readHistory } = await import("../tools/cluster/history.js");
  const endpoints = splitEndpoints(options.endpoints);
  if (engineOf(endpoints) !== "etcd")
    throw keepsNoHistory(`${endpoints[0]} is not the client port of a Tenure member`);
  const answer = await readHistory(await targetOf(options), name, options.limit);
  const entries = answer.entries.toReversed();
  if (!answer.current) complain("no member that answered has a quorum, so the newest entries may be missing");
  if (answer.next !== null) complain("there are older entries; raise --limit to see them");
  if (name !== undefined && answer.next === null && !entries.some(({ type }) => type === "tenure")) {
    process.exitCode = EXIT.absent;
    if (!options.json) await print(`no record of ${printable(name)}\n`);
  } else if (options.json) await print(entries.map((entry) => `${jsonOf(entry)}\n`).join(""));
  else await print((name === undefined ? timelineText : tenuresText)(entries, answer.nowMs));
}
