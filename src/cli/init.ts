import type { Command } from "commander";
import { OptionError } from "../base/errors.js";
import { INIT_PATH, type InitReport } from "../protocol/admin.js";
import { clientCommand, targetOf } from "./client-command.js";
import type { ClientOptions } from "./options.js";
import { jsonOf, print, printable } from "./output.js";

/** Longer than a member takes to give up by itself, so that its reason is heard. */
const INIT_MAX_MS = 12_000;

const HELP = `
A lone member whose peer port other machines can reach does not found a cluster by itself, because an empty data
directory may also be a lost one. Run this once, by hand. In a script that runs at every start, it would found a second
cluster after a lost disk.

Example:
  tenure init --endpoints https://10.0.0.1:2379`;

export function addInitCommand(program: Command): void {
  clientCommand(program, "init", HELP)
    .description("have a lone, empty member found a new cluster")
    .action(init);
}

async function init(options: ClientOptions): Promise<void> {
  const { origins, admin } = await targetOf(options);
  const [origin] = origins;
  if (origin === undefined || origins.length > 1)
    throw new OptionError("init founds one cluster, so give --endpoints the one member that is to found it");
  const report = await admin<InitReport>(origin, INIT_PATH, { body: {}, timeoutMs: INIT_MAX_MS });
  const text = `${report.name} ${report.founded ? "has founded" : "already belongs to"} cluster ${report.cluster}.`;
  await print(`${options.json ? jsonOf(report) : printable(text)}\n`);
}
