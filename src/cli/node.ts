import { type Command, InvalidArgumentError } from "commander";
import { systemClock } from "../base/clock.js";
import { messageOf, OptionError } from "../base/errors.js";
import { CuratorError } from "../curator/errors.js";
import type { Operator } from "../curator/operator.js";
import { type NodeView, parseName } from "../curator/registry/node.js";
import { onStale } from "./client-command.js";
import {
  authorityOption,
  type CuratorFlags,
  curatorOption,
  tokenOf,
  tokenOption,
} from "./curator-options.js";
import { complain, EXIT } from "./failure.js";
import { describeNode, lineOfEvent, lineOfNode, tableOfNodes } from "./node-text.js";
import { jsonOption } from "./options.js";
import { jsonOf, print } from "./output.js";

interface Flags extends CuratorFlags {
  readonly json?: boolean;
  readonly label?: string[];
  readonly state?: string[];
  readonly health?: string[];
}

function nodeArgument(text: string): string {
  try {
    return parseName(text);
  } catch (error) {
    throw new InvalidArgumentError(messageOf(error));
  }
}

const collect = (text: string, earlier: string[] = []): string[] => [...earlier, text];
const collectUpper = (text: string, earlier?: string[]): string[] => collect(text.toUpperCase(), earlier);

export function addNodeCommands(program: Command): void {
  const node = program
    .command("node")
    .description("list, watch and change the nodes in a curator's registry");
  const add = (verb: string, description: string, example: string): Command =>
    node
      .command(verb)
      .description(description)
      .addOption(curatorOption())
      .addOption(authorityOption())
      .addOption(tokenOption("operator"))
      .addOption(jsonOption())
      .addHelpText("after", `\nExample:\n  tenure node ${verb} ${example}`);
  const addForOne = (verb: string, description: string, example = "n1"): Command =>
    add(verb, description, example).argument("<name>", "the node", nodeArgument);

  add("list", "list the nodes", "--state up --label zone=a")
    .option("--label <key[=value]>", "only nodes with this label; all that are given must match", collect)
    .option("--state <state>", "only nodes in this state, or another that is given", collectUpper)
    .option("--health <health>", "only nodes of this health, or another that is given", collectUpper)
    .action(list);
  addForOne("describe", "print all that is known of a node").action((name: string, flags: Flags) =>
    show(flags, "GET", name, undefined, describeNode),
  );
  add("watch", "print the nodes, and then each change", "n1")
    .argument("[name]", "only this node", nodeArgument)
    .action(watch);
  addForOne("approve", "let a NEW node in; its agent then commits").action((name: string, flags: Flags) =>
    show(flags, "POST", `${name}/approve`),
  );
  addForOne("label", "set and remove labels", "n1 zone=a rack-")
    .argument("<edits...>", "KEY=VALUE sets a label, and KEY- removes one")
    .action((name: string, edits: string[], flags: Flags) =>
      show(flags, "PATCH", name, { labels: Object.fromEntries(edits.map(labelEdit)) }),
    );
  addForOne("role", "give and take roles", "n1 worker storage-")
    .argument("<edits...>", "ROLE gives a role, and ROLE- takes it")
    .action((name: string, edits: string[], flags: Flags) => {
      const roles = Object.fromEntries(edits.map((edit) => [edit.replace(/-$/, ""), !edit.endsWith("-")]));
      return show(flags, "PATCH", name, { roles });
    });
  addForOne("decommission", "retire a node for good; its agent exits").action((name: string, flags: Flags) =>
    show(flags, "POST", `${name}/decommission`),
  );
  addForOne("delete", "forget a DECOMMISSIONED node, which frees its name").action(remove);
}

function labelEdit(edit: string): [string, string | null] {
  const at = edit.indexOf("=");
  if (at >= 0) return [edit.slice(0, at), edit.slice(at + 1)];
  if (edit.endsWith("-")) return [edit.slice(0, -1), null];
  throw new OptionError(
    `${JSON.stringify(edit)} is neither KEY=VALUE, which sets a label, nor KEY-, which removes one`,
  );
}

async function withOperator(flags: Flags, use: (operator: Operator) => Promise<void>): Promise<void> {
  const [{ Operator }, { openAuthority, parseCopies, Remote }] = await Promise.all([
    import("../curator/operator.js"),
    import("../curator/remote.js"),
  ]);
  const certificates = await openAuthority(flags.curatorCacert || undefined);
  const remote = new Remote(systemClock, parseCopies(flags.curator), certificates);
  try {
    await use(new Operator(systemClock, remote, tokenOf("operator", flags)));
  } catch (error) {
    if (error instanceof CuratorError && error.kind === "invalid") throw new OptionError(error.message);
    if (!(error instanceof CuratorError) || error.kind !== "not-found") throw error;
    complain(error.message);
    process.exitCode = EXIT.absent;
  } finally {
    remote.disconnect();
  }
}

function show(flags: Flags, method: string, path: string, body?: object, textOf = lineOfNode): Promise<void> {
  return withOperator(flags, async (operator) => {
    const node = await operator.call<NodeView>(method, `/v1/nodes/${path}`, body);
    await print(`${flags.json ? jsonOf(node) : textOf(node)}\n`);
  });
}

function list(flags: Flags): Promise<void> {
  const filters = (["label", "state", "health"] as const).flatMap((name) =>
    (flags[name] ?? []).map((value): [string, string] => [name, value]),
  );
  return withOperator(flags, async (operator) => {
    const nodes = await operator.list(filters);
    await print(flags.json ? `[${nodes.map(jsonOf).join()}]\n` : tableOfNodes(nodes));
  });
}

function watch(name: string | undefined, flags: Flags): Promise<void> {
  return withOperator(flags, async (operator) => {
    for await (const event of operator.watch(name, onStale)) {
      const line = flags.json ? jsonOf(event) : lineOfEvent(event);
      if (line !== undefined) await print(`${line}\n`);
    }
  });
}

function remove(name: string, flags: Flags): Promise<void> {
  return withOperator(flags, async (operator) => {
    const answer = await operator.call<{ deleted: boolean }>("DELETE", `/v1/nodes/${name}`);
    const text = answer.deleted ? `${name} is deleted` : `there is no node ${name}, so nothing was deleted`;
    await print(`${flags.json ? jsonOf(answer) : text}\n`);
  });
}
