import type { Command } from "commander";
import {
  authorityOption,
  type CuratorFlags,
  curatorOption,
  type LogLevel,
  loggerFor,
  logLevelOption,
  tokenOf,
  tokenOption,
} from "./curator-options.js";
import { nameArgument } from "./options.js";
import { firstSignal } from "./serve.js";

interface Flags extends CuratorFlags {
  readonly name: string;
  readonly dataDir: string;
  readonly address?: string;
  readonly nodeVersion?: string;
  readonly logLevel: LogLevel;
}

const HELP = `
It runs through any outage, and exits with 0 when it is stopped or its node is decommissioned.
Logs go to stderr as JSON.

Example:
  tenure agent --name n1 --data-dir n1.agent --curator http://127.0.0.1:7400,http://127.0.0.1:7401`;

export function addAgentCommand(program: Command): void {
  program
    .command("agent")
    .description("register this machine with a curator, and send its heartbeats")
    .requiredOption("--name <name>", "the node's name", nameArgument)
    .requiredOption("--data-dir <path>", "where its key pair is kept", nameArgument)
    .addOption(curatorOption())
    .option("--address <text>", "reported in the node's status")
    .option("--node-version <text>", "reported in the node's status (default: Tenure's version)")
    .addOption(authorityOption())
    .addOption(tokenOption("join"))
    .addOption(logLevelOption())
    .addHelpText("after", HELP)
    .action(agent);
}

async function agent(flags: Flags): Promise<void> {
  const { name, dataDir, curator, address, nodeVersion: version } = flags;
  const stop = new AbortController();
  void firstSignal().then(() => stop.abort());
  const { Agent } = await import("../curator/agent/agent.js");
  await new Agent({
    ...{ name, dataDir, curator, address, version },
    tls: { ca: flags.curatorCacert || undefined },
    joinToken: tokenOf("join", flags),
    logger: await loggerFor("agent", name, flags.logLevel),
  }).run({ signal: stop.signal });
}
