import type { Command } from "commander";
import { formatDuration } from "../base/duration.js";
import { OptionError } from "../base/errors.js";
import { IN_DOUBT } from "../protocol/inspect.js";
import type { MemberOverview, Overview } from "../tools/cluster/overview.js";
import { clientCommand, targetOf } from "./client-command.js";
import { EXIT } from "./failure.js";
import { type ClientOptions, nameArgument } from "./options.js";
import { jsonOf, print, printable } from "./output.js";
import { table } from "./table.js";

const HELP = `
Exits with 0 if the cluster serves, and 1 if not. With --safe-to-stop, exits with 0 if the cluster would
still serve without that member, and 3 if not.

Examples:
  tenure status
  until tenure status --safe-to-stop b; do sleep 1; done`;

export function addStatusCommand(program: Command): void {
  clientCommand(program, "status", HELP)
    .description("show each member's role and health, and how many failures the cluster can take")
    .option(
      "--safe-to-stop <member>",
      "say only whether this member, by name or id, may be stopped now",
      nameArgument,
    )
    .action(status);
}

export async function readOverview(options: ClientOptions): Promise<Overview> {
  return (await import("../tools/cluster/overview.js")).overview(await targetOf(options));
}

async function status(options: ClientOptions & { readonly safeToStop?: string }): Promise<void> {
  const overview = await readOverview(options);
  if (options.safeToStop !== undefined) return verdict(overview, options.safeToStop, options);
  if (overview.tolerance === null) process.exitCode = EXIT.failed;
  const heading = ["NAME", "ID", "ROLE", "HEALTH", "LAG", "LAST CONTACT", "SAFE TO STOP", "VERSION"];
  const notes = [
    summary(overview),
    ...overview.members.flatMap(({ name, id, problems }) =>
      problems.map((problem) => `${name || id}: ${problem}`),
    ),
    ...overview.problems,
  ];
  const rows = overview.members.map((member) => row(member, overview));
  const text = `${table([heading, ...rows])}\n${notes.map((note) => printable(note)).join("\n")}`;
  await print(`${options.json ? jsonOf(overview) : text}\n`);
}

function row(member: MemberOverview, { leader }: Overview): string[] {
  const { name, id, role, healthy, lag, lastContactMs, safeToStop, version } = member;
  const health =
    lastContactMs === null ? (leader === null ? "no leader" : "unknown") : healthy ? "healthy" : "unhealthy";
  const contact = lastContactMs === null ? "" : formatDuration(lastContactMs);
  return [
    name,
    id,
    member.leader ? `${role}, leads` : role,
    member.integrity?.quarantined ? "quarantined" : inDispute(member) ? "in dispute" : health,
    `${lag ?? ""}`,
    contact,
    safeToStop ? "yes" : "no",
    version ?? "",
  ];
}

function inDispute({ id, integrity }: MemberOverview): boolean {
  return integrity?.alarms.some(({ member, kind }) => member === id && kind === "no-majority") ?? false;
}

function summary({ cluster, leader, tolerance, members, featureLevel }: Overview): string {
  const voters = members.filter(({ role }) => role === "voter");
  if (cluster === null) return "The cluster has not formed.";
  // A member of an earlier release goes on serving in a dispute.
  const disputing = members.filter(inDispute);
  const refusing = disputing.every(({ problems }) => problems.some((text) => text.startsWith(IN_DOUBT)));
  if (tolerance === null && leader !== null && disputing.length > 0 && refusing)
    return `Cluster ${cluster} serves no client, as its voters hold different data and no side is a majority. No lease ends meanwhile.`;
  if (tolerance === null) {
    const why =
      leader === null ? "has no leader" : `gave no word through ${leader}, its leader, of a healthy quorum`;
    return `Cluster ${cluster} ${why}. It needs ${Math.floor(voters.length / 2) + 1} of its ${voters.length} voters.`;
  }
  return (
    `Cluster ${cluster} serves, at feature level ${featureLevel}, with ${voters.filter(({ healthy }) => healthy).length} ` +
    `of ${voters.length} voters healthy. It can take ${tolerance} ${tolerance === 1 ? "failure" : "failures"}.`
  );
}

async function verdict(overview: Overview, wanted: string, { json }: ClientOptions): Promise<void> {
  const member =
    overview.members.find(({ id }) => id === wanted) ?? overview.members.find(({ name }) => name === wanted);
  if (member === undefined) {
    const known = overview.members.map(({ name, id }) => name || id).join(", ");
    throw new OptionError(`--safe-to-stop: there is no member ${JSON.stringify(wanted)}; there are ${known}`);
  }
  const { safeToStop } = member;
  if (!safeToStop) process.exitCode = EXIT.unsafe;
  const text = printable(`${wanted} is ${safeToStop ? "safe" : "not safe"} to stop. ${summary(overview)}`);
  await print(`${json ? jsonOf({ member: wanted, safeToStop, tolerance: overview.tolerance }) : text}\n`);
}
