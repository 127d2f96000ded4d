import type { Command } from "commander";
import { clientCommand, targetOf } from "./client-command.js";
import { type ClientOptions, nameArgument } from "./options.js";
import { jsonOf, print, printable } from "./output.js";

const HELP = `
A member that differs from the majority is repaired with no command. This is for when there is no majority,
and rebuilding their states from their own files has not settled it. Until then the members serve no client.
Every member that differs from the one that you trust is repaired from it, and whatever only they held is lost.
A majority is never overruled.

Example:
  tenure doctor                 see which keys differ, and where
  tenure repair --trust b`;

export function addRepairCommand(program: Command): void {
  clientCommand(program, "repair", HELP)
    .description("choose whose state is right, when the members differ and no side is a majority")
    .requiredOption("--trust <member>", "the voter to repair the others from, by name or id", nameArgument)
    .action(repair);
}

async function repair(options: ClientOptions & { readonly trust: string }): Promise<void> {
  const { trust } = await import("../tools/cluster/trust.js");
  const report = await trust(await targetOf(options), options.trust);
  const text =
    report.differing.length === 0
      ? `No member that answered differs from ${options.trust}.`
      : `Repairing ${report.differing.join(", ")} from ${options.trust}. \`tenure status\` shows when that is done.`;
  await print(`${options.json ? jsonOf(report) : printable(text)}\n`);
}
