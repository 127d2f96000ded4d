import { type Command, InvalidArgumentError } from "commander";
import { systemClock } from "../base/clock.js";
import type { BackupSink } from "../protocol/backup.js";
import type { Config } from "../server/config/config.js";
import type { SourceOptions } from "../tools/backup/source.js";
import { clientCommand, targetOf } from "./client-command.js";
import { complain } from "./failure.js";
import { type ClientOptions, jsonOption, nameArgument } from "./options.js";
import { jsonOf, print, printable } from "./output.js";
import { runJob } from "./progress.js";
import type { Setting } from "./serve/setting.js";
import { readSources, withOrigins } from "./serve/sources.js";
import { describeFile, describeSurvivor } from "./snapshot-report.js";

interface RestoreFlags {
  readonly revision?: bigint;
  readonly json?: boolean;
}

const MEMBER_FLAGS = [
  "data-dir",
  "name",
  "listen-peer-urls",
  "initial-advertise-peer-urls",
  "initial-cluster",
  "config-file",
];

const SOURCE = "a backup, or the data directory of a stopped member";

const SAVE_HELP = `
The cluster goes on serving. FILE is replaced only once the whole backup is on disk and has been checked.

Example:
  tenure snapshot save tenure.backup`;

const IMPORT_HELP = `
etcd is only read. Its users, roles and history are not copied.

Example:
  tenure snapshot import etcd.backup --from http://127.0.0.1:2379`;

const RESTORE_HELP = `
This founds a new cluster. Stop the old members for good, restore the same backup for every founder, then
start each with \`tenure serve\` and the same name, directory and peer flags. Its variables count here too.

Examples:
  tenure snapshot restore tenure.backup --data-dir restored.tenure
  tenure snapshot restore tenure.backup --name a --initial-advertise-peer-urls http://10.0.0.1:2380 \\
    --initial-cluster a=http://10.0.0.1:2380,b=http://10.0.0.2:2380,c=http://10.0.0.3:2380
  tenure snapshot restore a.tenure --name a --data-dir new.tenure    after a loss of quorum`;

export function addSnapshotCommands(program: Command): void {
  const snapshot = program
    .command("snapshot")
    .description("save, check and restore backups; import from etcd");
  clientCommand(snapshot, "save", SAVE_HELP)
    .description("write a backup of a running cluster")
    .argument("<file>", "where to write it", nameArgument)
    .action(async (file: string, options: ClientOptions) =>
      write(file, options, (await import("../tools/backup/download.js")).download),
    );

  snapshot
    .command("status")
    .description("check a backup, and say what it holds")
    .argument("<source>", SOURCE, nameArgument)
    .addOption(jsonOption())
    .action(status);

  const memberFlags: Setting[] = [];
  const restoring = snapshot
    .command("restore")
    .description("make the data directory of a new cluster's founder")
    .argument("<source>", SOURCE, nameArgument)
    .option("--data-dir <path>", "the directory to make; it must be absent or empty (default: <name>.tenure)")
    .option("--name <name>", "this member's name (default: default)")
    .option("--listen-peer-urls <urls>", "as for serve (default: http://127.0.0.1:2380)")
    .option("--initial-advertise-peer-urls <urls>", "where members can reach it (default: the listen URLs)")
    .option("--initial-cluster <list>", "every founding member, as NAME=URL,... (default: this one alone)")
    .option("--config-file <file>", "read the settings above from the file that serve will read")
    .option(
      "--revision <number>",
      "the least revision to begin at (default: the time, in microseconds)",
      revision,
    )
    .addOption(jsonOption())
    .addHelpText("after", RESTORE_HELP)
    .action((source: string, flags: RestoreFlags) => restore(source, flags, memberFlags));
  for (const name of MEMBER_FLAGS)
    restoring.on(`option:${name}`, (text: string) => memberFlags.push({ name, text, origin: `--${name}` }));

  const importing = clientCommand(snapshot, "import", IMPORT_HELP)
    .description("write a backup of a running etcd's keys and leases")
    .argument("<file>", "where to write it", nameArgument)
    .requiredOption("--from <urls>", "etcd's client URLs, separated by commas", nameArgument)
    .action(importFrom);
  // The flag and variable that name a Tenure cluster must not choose the source.
  importing.options.find(({ long }) => long === "--endpoints")?.hideHelp();
  importing.on("option:endpoints", () =>
    importing.error("error: import reads --from, and takes no --endpoints"),
  );
}

function revision(text: string): bigint {
  if (!/^\d+$/.test(text)) throw new InvalidArgumentError("Give a whole number.");
  return BigInt(text);
}

async function importFrom(file: string, options: ClientOptions & { readonly from: string }): Promise<void> {
  const { importEtcd } = await import("../tools/backup/import.js");
  const onCompacted = (): void =>
    complain("etcd compacted the revision being read; starting again at its latest");
  await write(file, { ...options, endpoints: options.from }, (sourceOptions, sink) =>
    importEtcd(sourceOptions, sink, onCompacted),
  );
}

async function write(
  file: string,
  options: ClientOptions,
  fill: (sourceOptions: SourceOptions, sink: BackupSink) => Promise<void>,
): Promise<void> {
  const target = await targetOf(options);
  const { writeBackupFile } = await import("../server/backup/paths.js");
  const written = await runJob(({ signal, stage }) =>
    writeBackupFile(file, (sink) => fill({ target, clock: systemClock, signal }, sink), {
      writing: stage("received"),
      checking: stage("checked"),
    }),
  );
  await describeFile(file, written, options.json);
}

async function status(file: string, { json }: { readonly json?: boolean }): Promise<void> {
  const { isDirectory, readStoppedDirectory } = await import("../server/backup/stopped-directory.js");
  if (await isDirectory(file)) {
    return describeSurvivor(
      file,
      await runJob(({ stage }) => readStoppedDirectory(file, stage("read"))),
      json,
    );
  }
  const { withBackupFile } = await import("../server/backup/paths.js");
  const checked = await runJob(({ stage }) =>
    withBackupFile(file, stage("checked"), async (backup) => backup),
  );
  await describeFile(file, checked, json);
}

async function restore(source: string, flags: RestoreFlags, memberFlags: readonly Setting[]): Promise<void> {
  const { json, revision: chosen } = flags;
  const { dataDir, initialCluster: founders } = await configOf(memberFlags);
  const backups = await import("../server/backup/restore.js");
  const { summary, revision, doubts } = await runJob(({ stage }) => {
    const progress = { checking: stage("checked"), writing: stage("wrote") };
    return backups.restore({ source, dataDir, founders, revision: chosen, progress });
  });

  const cluster = summary.cluster.toString(16);
  const warnings = [
    doubts
      ? `acknowledged writes that had not reached ${source} are lost. ` +
        "Compare the survivors with `tenure snapshot status`"
      : `writes after revision ${summary.revision} are lost`,
    ...(doubts ?? []).map((doubt) => `prefer another survivor to ${source}: ${doubt}`),
    `stop every member of cluster ${cluster} for good before you start this one`,
    ...(chosen === undefined
      ? []
      : [`fencing tokens can repeat unless ${chosen} is above all that were issued`]),
  ];
  for (const warning of warnings) complain(`warning: ${warning}`);
  const [keys, leases] = [Number(summary.keys), Number(summary.leases)];
  const text = json
    ? jsonOf({ dataDir, sourceCluster: cluster, sourceRevision: summary.revision, revision, keys, leases })
    : `Restored revision ${summary.revision} (keys: ${keys}, leases: ${leases}) into ${printable(dataDir)}\n` +
      `The new cluster begins at revision ${revision} or later. Start \`tenure serve\` with the same name, ` +
      "directory and peer flags.";
  await print(`${text}\n`);
}

/** From the sources that `serve` obeys. Were the restore to go elsewhere, `serve` would found an empty cluster. */
async function configOf(flags: readonly Setting[]): Promise<Config> {
  const merged = await readSources(flags, process.env);
  for (const notice of merged.notices) complain(`warning: ${notice}`);
  const { configure, listenPeerUrlsOf } = await import("../server/config/config.js");
  const { name, dataDir, initialCluster } = merged.options;
  try {
    const initialAdvertisePeerUrls =
      merged.options.initialAdvertisePeerUrls ?? listenPeerUrlsOf(merged.options);
    return configure({ name, dataDir, initialAdvertisePeerUrls, initialCluster });
  } catch (error) {
    throw withOrigins(error, merged);
  }
}
