import { type Command, Option } from "commander";
import { checkName, parsePeerUrls } from "../base/urls.js";
import type { AddRequest, ChangeReport, MemberReport, MemberRequest } from "../protocol/admin.js";
import { clientCommand, targetOf } from "./client-command.js";
import { type ClientOptions, nameArgument } from "./options.js";
import { jsonOf, print, printable } from "./output.js";
import { readOverview } from "./status.js";
import { table } from "./table.js";

interface AddOptions extends ClientOptions {
  readonly peerUrls: string;
  readonly learner?: boolean;
  readonly nonVoter?: boolean;
}

const ADD_HELP = `
This only keeps a place. \`tenure serve --join CLIENT_URL\` needs none, and adds a member in one step.

Example:
  tenure member add d --peer-urls http://10.0.0.4:2380 --learner`;

const CHANGES = {
  remove: ["remove a member for good; if it runs, it is told so and exits", "was removed"],
  promote: ["give a learner or a non-voter a vote, once it has caught up", "is a voter"],
  demote: ["make a member a non-voter, until it is promoted by this command", "is a non-voter"],
} as const;

export function addMemberCommands(program: Command): void {
  const member = program.command("member").description("list, add, remove, promote and demote members");
  clientCommand(member, "list", "\nWorks without a quorum.").description("list the members").action(list);

  clientCommand(member, "add", ADD_HELP)
    .description("keep a place for a member that will start later; it votes once it has caught up")
    .argument("<name>", "the name that it will start with", nameArgument)
    .requiredOption("--peer-urls <urls>", "where the others will reach it")
    .addOption(new Option("--learner", "it waits for `tenure member promote`").conflicts("nonVoter"))
    .option("--non-voter", "it replicates and serves, but never votes")
    .action(add);

  for (const action of ["remove", "promote", "demote"] as const) {
    const [description, done] = CHANGES[action];
    const help = `\nA change that would lose quorum is refused.\n\nExample:\n  tenure member ${action} b`;
    clientCommand(member, action, help)
      .description(description)
      .argument("<member>", "its name or id", nameArgument)
      .action(async (target: string, options: ClientOptions) => {
        const report = await change(options, action, { member: target });
        await show(options, report, `${printable(target)} ${done}.`);
      });
  }
}

async function change(
  options: ClientOptions,
  action: "add" | keyof typeof CHANGES,
  body: AddRequest | MemberRequest,
): Promise<ChangeReport> {
  return (await import("../tools/cluster/change.js")).changeMember(await targetOf(options), action, body);
}

function tableOf(members: readonly MemberReport[]): string {
  const rows = members.map(({ name, id, role, peerUrls, clientUrls }) => [
    name,
    id,
    role,
    peerUrls.join(),
    clientUrls.join(),
  ]);
  return table([["NAME", "ID", "ROLE", "PEER URLS", "CLIENT URLS"], ...rows]);
}

function show({ json }: ClientOptions, report: ChangeReport, outcome: string): Promise<void> {
  return print(json ? `${jsonOf(report)}\n` : `${tableOf(report.members)}\n${outcome}\n`);
}

async function list(options: ClientOptions): Promise<void> {
  const members = (await readOverview(options)).members.map(
    ({ name, id, role, featureLevel, peerUrls, clientUrls }) => {
      return { name, id, role, featureLevel, peerUrls, clientUrls };
    },
  );
  await print(options.json ? `[${members.map(jsonOf).join()}]\n` : tableOf(members));
}

async function add(name: string, options: AddOptions): Promise<void> {
  checkName("the name", name);
  const peerUrls = parsePeerUrls(options.peerUrls.split(","));
  const role = options.nonVoter ? "non-voter" : options.learner ? "learner" : "voter";
  const report = await change(options, "add", { name, peerUrls, role });
  const flags = `--name ${name} --listen-peer-urls ${peerUrls.join()} --join ${(await targetOf(options)).origins.join()}`;
  await show(
    options,
    report,
    `Added ${report.member.id}. Start it with its own client URLs and:\n  tenure serve ${flags}`,
  );
}
