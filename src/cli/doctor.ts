import type { Command } from "commander";
import { OptionError } from "../base/errors.js";
import { splitEndpoints } from "../client/engines/endpoints.js";
import { engineOf } from "../client/engines/open.js";
import type { ElectionSummary, Finding, MemberSummary, Report } from "../tools/doctor/report.js";
import { accessOf, clientCommand, targetOf } from "./client-command.js";
import { EXIT } from "./failure.js";
import { type ClientOptions, durationArgument } from "./options.js";
import { jsonOf, print, printable } from "./output.js";
import { table } from "./table.js";

const TIMEOUT_DEFAULT_MS = 5 * 60_000;

const HELP = `
Works on Tenure, etcd and Consul, and writes nothing. One endpoint is enough: it finds the other members.
Exits with 0 if the cluster is healthy, 3 if it found problems, and 1 if it could not tell.

Examples:
  tenure doctor
  tenure doctor --endpoints http://10.0.0.1:2379 --json
  tenure doctor --endpoints consul://10.0.0.1:8500`;

const TITLES: Readonly<Record<string, string>> = {
  tenure: "Tenure cluster",
  etcd: "etcd cluster",
  consul: "Consul datacenter",
};

const VERDICTS = {
  healthy: { code: 0, word: "healthy", line: "Healthy." },
  problems: { code: EXIT.unsafe, word: "problem", line: "Problems found." },
  unknown: { code: EXIT.failed, word: "unknown", line: "Could not tell: not everything could be checked." },
} as const;

export function addDoctorCommand(program: Command): void {
  clientCommand(program, "doctor", HELP)
    .description("examine a Tenure, etcd or Consul cluster, and say what is wrong and what to do")
    .option("--timeout <duration>", "report what is known after this long (default: 5m)", durationArgument)
    .action(doctor);
}

async function doctor(options: ClientOptions & { readonly timeout?: number }): Promise<void> {
  if (options.timeout === 0) throw new OptionError("--timeout must be more than 0, such as 30s");
  const report = await reportOn(options, options.timeout ?? TIMEOUT_DEFAULT_MS);
  process.exitCode = VERDICTS[report.verdict].code;
  await print(options.json ? `${jsonOf(report)}\n` : textOf(report));
}

async function reportOn(options: ClientOptions, timeoutMs: number): Promise<Report> {
  const endpoints = splitEndpoints(options.endpoints);
  if (engineOf(endpoints) !== "consul") {
    const target = await targetOf(options);
    return (await import("../tools/doctor/index.js")).examine(target, timeoutMs);
  }
  const { examineConsul } = await import("../tools/doctor/consul/index.js");
  return examineConsul(endpoints, await accessOf(options), timeoutMs);
}

function textOf({
  verdict,
  engine,
  cluster,
  comparedRevision,
  failureTolerance = null,
  members,
  elections,
  findings,
}: Report): string {
  const compared = comparedRevision === null ? "" : `, compared at revision ${comparedRevision}`;
  const tolerance = failureTolerance === null ? "" : `, with a failure tolerance of ${failureTolerance}`;
  const sections = [
    cluster && engine && `${TITLES[engine]} ${printable(cluster)}${compared}${tolerance}\n`,
    members.length > 0 &&
      table([
        ["NAME", "ID", "ROLE", "VERDICT", "VERSION", "INDEX", "REVISION", "QUOTA"],
        ...members.map(memberRow),
      ]),
    elections.length > 0 &&
      table([["ELECTION OR LOCK", "HOLDER", "TOKEN", "QUEUE"], ...elections.map(electionRow)]),
    ...findings.map(findingText),
    `${VERDICTS[verdict].line}\n`,
  ];
  return sections.filter(Boolean).join("\n");
}

function memberRow(member: MemberSummary): string[] {
  const { name, id, role, leader, verdict, version, index, revision, dataBytes, quotaBytes } = member;
  const used =
    dataBytes !== null && quotaBytes && quotaBytes > 0
      ? `${Math.floor((100 * dataBytes) / quotaBytes)}%`
      : "";
  const figures = [version, index, revision].map((figure) => `${figure ?? ""}`);
  return [name, id, leader ? `${role}, leads` : role, VERDICTS[verdict].word, ...figures, used];
}

function electionRow({ name, holder, queue, waiting }: ElectionSummary): string[] {
  const unnamed = queue.length > 0 ? ` and ${waiting - queue.length} more` : `${waiting} waiting`;
  const more = waiting > queue.length ? unnamed : "";
  return [name, holder.id, `${holder.token}`, queue.map(({ id }) => id).join(", ") + more];
}

function findingText({ severity, code, message, keys = [], next }: Finding): string {
  const lines = [
    `${severity.toUpperCase()} (${code}): ${message}`,
    ...keys.map(({ key, detail }) => `    ${key}: ${detail}`),
    `  Next: ${next}`,
  ];
  return lines.map((line) => `${printable(line)}\n`).join("");
}
