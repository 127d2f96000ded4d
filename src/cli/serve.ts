import { type Command, Option } from "commander";
import { kindOf, messageOf } from "../base/errors.js";
import type { Config } from "../server/config/config.js";
import { complain } from "./failure.js";
import { jsonOption } from "./options.js";
import { jsonOf, print } from "./output.js";
import { ETCD_ONLY } from "./serve/etcd-flags.js";
import { FLAG_GROUPS } from "./serve/flags.js";
import { plainName, type Setting } from "./serve/setting.js";
import { type Merged, readSources, withOrigins } from "./serve/sources.js";

const EXAMPLES = `
Examples:
  tenure serve
  tenure serve --config-file tenure.yaml --print-config
  tenure serve --name a --listen-client-urls http://127.0.0.1:2379 --listen-peer-urls http://127.0.0.1:2380 \\
    --initial-cluster a=http://127.0.0.1:2380,b=http://127.0.0.1:22380,c=http://127.0.0.1:32380
  tenure serve --name d --listen-client-urls http://127.0.0.1:42379 --listen-peer-urls http://127.0.0.1:42380 \\
    --join http://127.0.0.1:2379

Each flag is also a variable, such as TENURE_DATA_DIR, and a key of the file, such as data-dir. A flag beats
a variable, which beats the file. etcd's file, its other flags and its ETCD_ variables are understood too.
Logs go to stderr as JSON. SIGTERM or Ctrl-C hands over and stops cleanly; a second one stops at once.`;

export function addServeCommand(program: Command): void {
  const command = program
    .command("serve")
    .description("run a member of a cluster, by default a cluster of one");
  command.addOption(jsonOption("once it serves, print its endpoints and data directory as JSON"));
  const flags: Setting[] = [];
  const add = (name: string, value = "[bool]", help = ""): Option => {
    const option = new Option(`--${name} ${value}`, help);
    // As in Go, a switch may be given a value, and is true without one.
    const note = (text: string | null) =>
      flags.push({ name: plainName(name), text: text ?? "true", origin: `--${name}` });
    command.addOption(option).on(`option:${name}`, note);
    return option;
  };
  add("config-file", "<file>", "read settings from this YAML or JSON file");
  command.option("--print-config", "check the settings, print them with their sources, and exit");
  for (const [heading, group] of Object.entries(FLAG_GROUPS)) {
    for (const { name, value, help, own } of group) {
      add(name, value, help).helpGroup(`${heading}:`);
      if (!own) add(`experimental-${name}`, value).hideHelp();
    }
  }
  for (const name of ETCD_ONLY.keys())
    for (const prefix of ["", "experimental-"]) add(prefix + name).hideHelp();
  command.addHelpText("after", EXAMPLES).action(async ({ json, printConfig }) => {
    const merged = await readSources(flags, process.env);
    await (printConfig ? show : serve)(merged, json).catch((error) => {
      throw withOrigins(error, merged);
    });
  });
}

async function show(merged: Merged, json: boolean | undefined): Promise<void> {
  const config = (await import("../server/config/config.js")).configure(merged.options);
  const { configAsObject, configAsYaml } = await import("./serve/print.js");
  await print(json ? `${jsonOf(configAsObject(merged))}\n` : configAsYaml(merged, config));
}

async function serve({ options, notices }: Merged, json: boolean | undefined): Promise<void> {
  const stopRequested = firstSignal();
  const config = (await import("../server/config/config.js")).configure(options);
  const logger = (await import("../server/logging/logger.js")).createLogger(config);
  for (const notice of notices) logger.warn({}, notice);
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
export function firstSignal(): Promise<void> {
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
  const advice = endpoints.includes("https:")
    ? "\nGive it --cacert too, and --cert and --key if this member asks for them.\n"
    : "";
  return `
Tenure is serving at ${endpoints}, with its data in ${dataDir}
Its dashboard is at ${endpoints.split(",")[0]}/ui

Run this in two more terminals. The job runs in one; stop that one, and the other takes over.

  npx tenure run cron${flag} -- sh -c 'while sleep 1; do echo "token $TENURE_TOKEN"; done'
${advice}
`;
}
