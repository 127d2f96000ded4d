import type { Command } from "commander";
import { kindOf, messageOf } from "../base/errors.js";
import type { Config } from "../server/config.js";
import type { ServeOptions } from "../server/options.js";
import { complain } from "./failure.js";
import { durationArgument, jsonOption } from "./options.js";
import { jsonOf, print } from "./output.js";

const EXAMPLES = `
Examples:
  tenure serve
  tenure serve --name a --listen-client-urls http://127.0.0.1:2379 --listen-peer-urls http://127.0.0.1:2380 \\
    --initial-cluster a=http://127.0.0.1:2380,b=http://127.0.0.1:22380,c=http://127.0.0.1:32380
  tenure serve --name d --listen-client-urls http://127.0.0.1:42379 --listen-peer-urls http://127.0.0.1:42380 \\
    --join http://127.0.0.1:2379

Logs go to stderr as JSON. SIGTERM or Ctrl-C hands over and stops cleanly; a second one stops at once.`;

export function addServeCommand(program: Command): void {
  program
    .command("serve")
    .description("run a member of a cluster, by default a cluster of one")
    .option("--name <name>", "this member's name (default: default)")
    .option("--data-dir <path>", "where the log and snapshots live (default: <name>.tenure)")
    .option("--listen-client-urls <urls>", "where to listen for clients (default: http://127.0.0.1:2379)")
    .option("--advertise-client-urls <urls>", "where clients can reach it (default: the listen URLs)")
    .option("--listen-peer-urls <urls>", "where to listen for members (default: http://127.0.0.1:2380)")
    .option("--initial-advertise-peer-urls <urls>", "where members can reach it (default: the listen URLs)")
    .option("--initial-cluster <list>", "every founding member, as NAME=URL,... (default: this one alone)")
    .option(
      "--initial-cluster-state <state>",
      "new, or existing to take a place that was added (default: new)",
    )
    .option("--join <urls>", "join the cluster at this client URL; harmless to repeat on a restart")
    .option("--non-voter", "join to replicate and serve, but never to vote")
    .option(
      "--autopilot-dead-after <duration>",
      "remove a member silent this long; 0 or off: never (default: 10m)",
      durationOrOff,
    )
    .option(
      "--scrub-interval <duration>",
      "how often to compare all state and re-read the files; 0 or off: never (default: 5m)",
      durationOrOff,
    )
    .option("--allow-insecure", "listen beyond loopback, though there is no authentication")
    .option(
      "--quota-backend-bytes <bytes>",
      "the most live data to hold (default: 2 GiB or half the heap)",
      Number,
    )
    .option("--auto-compaction-retention <duration>", "how much history to keep (default: 1h)", retention)
    .option("--log-level <level>", "info, warn, error or silent", "info")
    .addOption(jsonOption("once it serves, print its endpoints and data directory as JSON"))
    .addHelpText("after", EXAMPLES)
    .action(serve);
}

/** As in etcd, a bare number counts hours. */
function retention(text: string): number {
  return durationArgument(/^\d+$/.test(text) ? `${text}h` : text);
}

function durationOrOff(text: string): number {
  return text === "off" ? 0 : durationArgument(text);
}

async function serve({ json, ...options }: ServeOptions & { readonly json?: boolean }): Promise<void> {
  const stopRequested = firstSignal();
  const config = (await import("../server/config.js")).configure(options);
  const server = await (await import("../server/start.js")).start(config);
  void stopRequested.then(server.stop);
  const served = await server.ready;
  const endpoints = server.clientUrls.join();
  const text = json ? `${jsonOf({ endpoints, dataDir: config.dataDir })}\n` : greeting(config, endpoints);
  // Nobody reading the greeting is no reason to stop serving.
  if (served) print(text).catch(() => {});
  const error = await server.ended;
  // A removal is an orderly end, after which a supervisor should not start it again.
  if (served && kindOf(error) === "removed") complain(messageOf(error));
  else if (error !== undefined) throw error;
}

/** Under npm one Ctrl-C arrives twice, from the terminal and from npm, so only a later signal counts as a second. */
function firstSignal(): Promise<void> {
  const signals = ["SIGTERM", "SIGINT"] as const;
  return new Promise((resolve) => {
    const handle = (): void => {
      resolve();
      setTimeout(() => signals.map((signal) => process.off(signal, handle)), 500).unref();
    };
    for (const signal of signals) process.on(signal, handle);
  });
}

function greeting({ dataDir }: Config, endpoints: string): string {
  const flag = endpoints === "http://127.0.0.1:2379" ? "" : ` --endpoints ${endpoints}`;
  return `
Tenure is serving at ${endpoints}, with its data in ${dataDir}

Run this in two more terminals. The job runs in one; stop that one, and the other takes over.

  npx tenure run cron${flag} -- sh -c 'while sleep 1; do echo "token $TENURE_TOKEN"; done'

`;
}
