import type { Command } from "commander";
import type { Holder } from "../client/index.js";
import { clientCommand, onStale, withClient } from "./client-command.js";
import { EXIT } from "./failure.js";
import { type ClientOptions, nameArgument } from "./options.js";
import { jsonOf, print, printable } from "./output.js";

const HELP = `
Without --follow, exits with 3 if nobody leads.

Examples:
  tenure leader cron
  tenure leader cron --follow --json`;

export function addLeaderCommand(program: Command): void {
  clientCommand(program, "leader", HELP)
    .description("print who leads an election or holds a lock")
    .argument("<name>", "the election or lock", nameArgument)
    .option("--follow", "go on, and print each change")
    .action(leader);
}

function describe(holder: Holder | undefined): string {
  if (!holder) return "no leader";
  return printable(`${holder.id} (token ${holder.token})${holder.value === "" ? "" : `: ${holder.value}`}`);
}

function leader(name: string, options: ClientOptions & { readonly follow?: boolean }): Promise<void> {
  const show = (holder: Holder | undefined): Promise<void> =>
    print(`${options.json ? jsonOf(holder ?? null) : describe(holder)}\n`);
  return withClient(options, async (client) => {
    const election = client.election(name);
    if (options.follow) {
      for await (const holder of election.observe({ vacancies: true, onStale })) await show(holder);
      return;
    }
    const holder = await election.leader();
    if (!holder) process.exitCode = EXIT.absent;
    await show(holder);
  });
}
