import type { Command } from "commander";
import type { Client } from "../client/index.js";
import { complain } from "./failure.js";
import { type ClientOptions, endpointsOption, jsonOption } from "./options.js";

/** Adds a subcommand that takes --endpoints and --json, and whose help ends in the given text. */
export function clientCommand(program: Command, name: string, help: string, json = jsonOption()): Command {
  return program.command(name).addOption(endpointsOption()).addOption(json).addHelpText("after", help);
}

export async function withClient(
  options: ClientOptions,
  use: (client: Client) => Promise<void>,
): Promise<void> {
  const { connect } = await import("../client/index.js");
  const client = await connect(options.endpoints);
  try {
    await use(client);
  } finally {
    await client.close();
  }
}

export function onStale(error: Error): void {
  complain(`still trying, and out of date until then: ${error.message}`);
}
