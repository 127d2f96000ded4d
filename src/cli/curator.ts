import type { Command } from "commander";
import { clientCommand, withClient } from "./client-command.js";
import {
  authorityOption,
  CURATOR_URL,
  type CuratorFlags,
  type LogLevel,
  loggerFor,
  logLevelOption,
  tokenOf,
  tokenOption,
} from "./curator-options.js";
import { type ClientOptions, durationArgument, jsonOption, nameArgument } from "./options.js";
import { jsonOf, print, printable } from "./output.js";
import { firstSignal } from "./serve.js";

interface Flags extends ClientOptions, Omit<CuratorFlags, "curator"> {
  readonly id?: string;
  readonly name: string;
  readonly listen: string;
  readonly advertise?: string;
  readonly ttl?: number;
  readonly replaceStale?: boolean;
  readonly autoApprove?: boolean;
  readonly allowInsecure?: boolean;
  readonly curatorCert?: string;
  readonly curatorKey?: string;
  readonly logLevel: LogLevel;
}

const HELP = `
--cacert, --cert, --key and --user are for the store. The curator's own TLS flags begin with --curator.
Logs go to stderr as JSON. SIGTERM or Ctrl-C hands over and stops.

Examples:
  tenure curator --id a --listen http://127.0.0.1:7400
  tenure curator --id b --listen http://127.0.0.1:7401`;

export function addCuratorCommand(program: Command): void {
  clientCommand(program, "curator", HELP, jsonOption("once it listens, print its id and address as JSON"))
    .description("run one copy of the node registry; the copies elect a leader")
    .option("--id <id>", "names this copy to the others (default: a unique one)", nameArgument)
    .option("--listen <url>", "where to listen", CURATOR_URL)
    .option("--advertise <url>", "where the other copies reach this one (default: the listen URL)")
    .option("--name <name>", "the election, and the registry", nameArgument, "curator")
    .option(
      "--ttl <duration>",
      "how long the others wait if the leader dies (default: 10s)",
      durationArgument,
    )
    .option("--replace-stale", "first remove keys with this --id; only if their process is dead")
    .option("--auto-approve", "approve each node as it registers")
    .option("--curator-cert <file>", "this copy's certificate, for an https:// listen URL")
    .option("--curator-key <file>", "the key of that certificate")
    .addOption(authorityOption())
    .addOption(tokenOption("operator"))
    .addOption(tokenOption("join"))
    .option("--allow-insecure", "listen beyond loopback without TLS or without the tokens")
    .addOption(logLevelOption())
    .action(curator);
}

async function curator(flags: Flags): Promise<void> {
  const { id, name, listen, advertise, ttl, replaceStale, autoApprove, allowInsecure } = flags;
  const options = {
    ...{ id, name, listen, advertise, ttl, replaceStale, autoApprove, allowInsecure },
    tls: { cert: flags.curatorCert, key: flags.curatorKey, ca: flags.curatorCacert || undefined },
    operatorToken: tokenOf("operator", flags),
    joinToken: tokenOf("join", flags),
    logger: await loggerFor("curator", id ?? listen, flags.logLevel),
  };
  const { checkCurator, startCurator } = await import("../curator/registry/curator.js");
  checkCurator(options);
  await withClient(flags, async (client) => {
    const stopRequested = firstSignal();
    await using copy = await startCurator(client, options);
    const text = flags.json
      ? jsonOf({ id: copy.id, address: copy.address })
      : `Curator ${printable(copy.id)} listens at ${copy.address}`;
    // Nobody reading the greeting is no reason to stop serving.
    print(`${text}\n`).catch(() => {});
    await stopRequested;
  });
}
