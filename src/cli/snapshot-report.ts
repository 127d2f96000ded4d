import type { BackupSummary } from "../protocol/generated/backup_pb.js";
import type { CheckedFile } from "../server/backup/file.js";
import type { Survivor } from "../server/backup/survivor.js";
import { jsonOf, print, printable } from "./output.js";
import { formatBytes } from "./progress.js";

export function describeFile(path: string, file: Omit<CheckedFile, "chunks">, json = false): Promise<void> {
  const { summary, bytes, checksum } = file;
  const { source } = summary;
  const takenAt = new Date(Number(summary.takenAtMs)).toJSON();
  if (json) return printJson({ path, ...factsOf(summary), source, takenAt, bytes, checksum });
  return printRows(`${path} is a sound backup of ${formatBytes(bytes)}.`, [
    ["source", source],
    ["taken", takenAt],
    ...rowsOf(summary),
    ["checksum", checksum],
  ]);
}

export function describeSurvivor(path: string, { summary, doubts }: Survivor, json = false): Promise<void> {
  const [term, index] = [Number(summary.term), Number(summary.index)];
  if (json) return printJson({ path, ...factsOf(summary), term, index, doubts });
  return printRows(`${path} can be restored from. The best survivor has the highest term, then index.`, [
    ...rowsOf(summary),
    ["term", term],
    ["index", index],
    ...doubts.map((doubt): Row => ["warning", doubt]),
  ]);
}

type Row = readonly [label: string, value: unknown];

function factsOf({ cluster, revision, keys, leases }: BackupSummary): object {
  return { cluster: cluster.toString(16), revision, keys: Number(keys), leases: Number(leases) };
}

function rowsOf(summary: BackupSummary): Row[] {
  return Object.entries(factsOf(summary));
}

function printJson(facts: object): Promise<void> {
  return print(`${jsonOf(facts)}\n`);
}

function printRows(verdict: string, rows: readonly Row[]): Promise<void> {
  const lines = [verdict, ...rows.map(([label, value]) => `  ${label.padEnd(10)}${value}`)];
  return print(lines.map((line) => `${printable(line)}\n`).join(""));
}
