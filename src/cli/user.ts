import { text } from "node:stream/consumers";
import { type Command, Option } from "commander";
import { OptionError } from "../base/errors.js";
import { readPasswordFile } from "../base/password-file.js";
import { change, manage } from "./auth.js";
import { accessOf, clientCommand } from "./client-command.js";
import { type ClientOptions, nameArgument } from "./options.js";
import { askPassword } from "./password.js";

interface PasswordOptions extends ClientOptions {
  readonly newPasswordFile?: string;
  readonly certificateOnly?: boolean;
}

const PASSWORD_HELP = `
The new password is asked for at a terminal, or else is the first line of the input.
--user and --password say who you are.`;

export function addUserCommands(program: Command): void {
  const user = program.command("user").description("manage users");
  const command = (name: string, description: string, help = ""): Command =>
    clientCommand(user, name, help).description(description).argument("<user>", "its name", nameArgument);
  const passwordFile = (): Option =>
    new Option("--new-password-file <path>", "a file whose first line is its password");

  command("add", "add a user, who has no role yet", PASSWORD_HELP)
    .addOption(passwordFile())
    .addOption(
      new Option("--certificate-only", "no password: a client certificate names it").conflicts(
        "newPasswordFile",
      ),
    )
    .action(async (name: string, options: PasswordOptions) => {
      // etcdctl reads NAME:PASSWORD here. Taking that for a name would show the password in every list.
      if (name.includes(":") && !options.certificateOnly)
        throw new OptionError("a name with a colon needs --certificate-only. A password is typed or piped");
      const secret = options.certificateOnly
        ? { options: { noPassword: true } }
        : { password: await newPassword(name, options) };
      await change(options, `Added user ${name}.`, (call, rpcs) => call(rpcs.userAdd, { name, ...secret }));
    });
  command("passwd", "change a user's password, which ends its tokens", PASSWORD_HELP)
    .addOption(passwordFile())
    .action(async (name: string, options: PasswordOptions) => {
      const password = await newPassword(name, options);
      await change(options, `Changed the password of ${name}.`, (call, rpcs) =>
        call(rpcs.userChangePassword, { name, password }),
      );
    });
  command("delete", "delete a user").action((name: string, options: ClientOptions) =>
    change(options, `Deleted user ${name}.`, (call, rpcs) => call(rpcs.userDelete, { name })),
  );
  command("get", "list a user's roles").action((name: string, options: ClientOptions) =>
    manage(options, async (call, rpcs) => {
      const { roles } = await call(rpcs.userGet, { name });
      return { lines: roles, json: { roles } };
    }),
  );
  clientCommand(user, "list", "")
    .description("list the users")
    .action((options: ClientOptions) =>
      manage(options, async (call, rpcs) => {
        const { users } = await call(rpcs.userList, {});
        return { lines: users, json: { users } };
      }),
    );
  command("grant-role", "give a user a role")
    .argument("<role>", "its name", nameArgument)
    .action((name: string, role: string, options: ClientOptions) =>
      change(options, `User ${name} has the role ${role}.`, (call, rpcs) =>
        call(rpcs.userGrantRole, { user: name, role }),
      ),
    );
  command("revoke-role", "take a role from a user")
    .argument("<role>", "its name", nameArgument)
    .action((name: string, role: string, options: ClientOptions) =>
      change(options, `User ${name} no longer has the role ${role}.`, (call, rpcs) =>
        call(rpcs.userRevokeRole, { name, role }),
      ),
    );
}

async function newPassword(name: string, options: PasswordOptions): Promise<string> {
  // The caller's own password is asked for first.
  await accessOf(options);
  if (options.newPasswordFile !== undefined) return readPasswordFile(options.newPasswordFile);
  const { isTTY } = process.stdin;
  const [password] = (
    isTTY ? await askPassword(`New password of ${name}: `) : await text(process.stdin)
  ).split(/\r?\n/);
  if (!password)
    throw new OptionError("the new password is empty; type or pipe one, or give --new-password-file");
  if (isTTY && password !== (await askPassword("The same again: ")))
    throw new OptionError("the two passwords differ");
  return password;
}
