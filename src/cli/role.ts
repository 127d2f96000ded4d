import { Argument, type Command, Option } from "commander";
import { OptionError } from "../base/errors.js";
import { describeKeys, type KeyRange, rangeOf } from "../client/engines/etcd/key-range.js";
import { change, manage } from "./auth.js";
import { clientCommand } from "./client-command.js";
import { type ClientOptions, nameArgument } from "./options.js";
import { jsonOf } from "./output.js";

interface RangeOptions extends ClientOptions {
  readonly prefix?: boolean;
  readonly fromKey?: boolean;
}

/** By their number in the protocol. */
const TYPES = ["read", "write", "readwrite"];

const GRANT_HELP = `
An election or a lock needs readwrite on the prefix of its name and a slash.

Examples:
  tenure role grant-permission scheduler readwrite cron/ --prefix
  tenure role grant-permission auditor read "" --prefix`;

export function addRoleCommands(program: Command): void {
  const roles = program.command("role").description("manage roles and their permissions");
  const command = (name: string, description: string, help = ""): Command =>
    clientCommand(roles, name, help).description(description).argument("<role>", "its name", nameArgument);

  command("add", "add a role, which permits nothing yet").action((name: string, options: ClientOptions) =>
    change(options, `Added role ${name}.`, (call, rpcs) => call(rpcs.roleAdd, { name })),
  );
  command("delete", "delete a role, and take it from its users").action(
    (role: string, options: ClientOptions) =>
      change(options, `Deleted role ${role}.`, (call, rpcs) => call(rpcs.roleDelete, { role })),
  );
  command("get", "list a role's permissions").action((role: string, options: ClientOptions) =>
    manage(options, async (call, rpcs) => {
      const { perm } = await call(rpcs.roleGet, { role });
      const permissions = perm.map(({ permType, key, rangeEnd }) =>
        JSON.parse(jsonOf({ type: TYPES[permType], key, rangeEnd })),
      );
      return {
        lines: perm.map((each) => `${TYPES[each.permType]} on ${describeKeys(each)}`),
        json: { permissions },
      };
    }),
  );
  clientCommand(roles, "list", "")
    .description("list the roles")
    .action((options: ClientOptions) =>
      manage(options, async (call, rpcs) => {
        const { roles } = await call(rpcs.roleList, {});
        return { lines: roles, json: { roles } };
      }),
    );

  const grant = command("grant-permission", "let a role read or write keys", GRANT_HELP);
  withRange(grant.addArgument(new Argument("<type>").choices(TYPES))).action(
    (name: string, type: string, key: string, end: string | undefined, options: RangeOptions) => {
      const perm = { permType: TYPES.indexOf(type), ...keysOf(key, end, options) };
      return change(options, `Role ${name} has ${type} on ${describeKeys(perm)}.`, (call, rpcs) =>
        call(rpcs.roleGrantPermission, { name, perm }),
      );
    },
  );
  withRange(command("revoke-permission", "take back a permission, named just as it was granted")).action(
    (role: string, key: string, end: string | undefined, options: RangeOptions) => {
      const range = keysOf(key, end, options);
      return change(
        options,
        `Role ${role} has lost its permission on ${describeKeys(range)}.`,
        (call, rpcs) => call(rpcs.roleRevokePermission, { role, ...range }),
      );
    },
  );
}

function withRange(command: Command): Command {
  return command
    .argument("<key>", "the key, or the first of a range")
    .argument("[end]", "the first key after the range")
    .option("--prefix", "every key that starts with it")
    .addOption(new Option("--from-key", "every key from it on").conflicts("prefix"));
}

function keysOf(first: string, end: string | undefined, { prefix = false, fromKey }: RangeOptions): KeyRange {
  if (end !== undefined && (prefix || fromKey))
    throw new OptionError("give an end, --prefix or --from-key, but only one");
  if (first === "" && end === undefined && !prefix && !fromKey)
    throw new OptionError("the key is empty; for every key, add --prefix");
  if (end === undefined && !fromKey) return rangeOf({ key: Buffer.from(first), prefix });
  const [key, rangeEnd] = [Buffer.from(first || "\0"), Buffer.from(end ?? "\0")];
  if (!fromKey && Buffer.compare(key, rangeEnd) >= 0)
    throw new OptionError("the end must sort after the key, or the range is empty");
  return { key, rangeEnd };
}
