import type { Command } from "commander";
import { systemClock } from "../base/clock.js";
import { systemRandom } from "../base/random.js";
import { AuthError } from "../client/errors.js";
import type { Auth } from "../protocol/generated/auth_pb.js";
import type { CallAuth } from "../tools/cluster/auth-service.js";
import { clientCommand, targetOf } from "./client-command.js";
import type { ClientOptions } from "./options.js";
import { jsonOf, print, printable } from "./output.js";

/** What to print: lines for a person, and the same for --json. */
export interface Outcome {
  readonly lines: readonly string[];
  readonly json: object;
}

const ENABLE_HELP = `
It needs a user named root, and gives that user the role root.

Example:
  tenure user add root
  tenure auth enable`;

export function addAuthCommands(program: Command): void {
  const auth = program.command("auth").description("turn authentication on or off");
  clientCommand(auth, "enable", ENABLE_HELP)
    .description("require every client to be a user")
    .action((options: ClientOptions) =>
      manage(options, async (call, rpcs) => {
        if (!(await call(rpcs.userList, {})).users.includes("root"))
          throw new AuthError(
            "login",
            "there is no user root, who could manage the others. Run `tenure user add root` first",
          );
        await call(rpcs.userGrantRole, { user: "root", role: "root" });
        await call(rpcs.authEnable, {});
        return stateOf(true);
      }),
    );
  clientCommand(auth, "disable", "\nUsers and roles are kept.")
    .description("let every client do everything")
    .action((options: ClientOptions) =>
      manage(options, (call, rpcs) => call(rpcs.authDisable, {}).then(() => stateOf(false))),
    );
  clientCommand(auth, "status", "\nIt needs no user.")
    .description("say whether authentication is on")
    .action((options: ClientOptions) =>
      manage(options, async (call, rpcs) => {
        try {
          return stateOf((await call(rpcs.authStatus, {})).enabled);
        } catch (error) {
          if (error instanceof AuthError) return stateOf(true);
          throw error;
        }
      }),
    );
}

export async function manage(
  options: ClientOptions,
  work: (call: CallAuth, rpcs: typeof Auth.method) => Promise<Outcome>,
): Promise<void> {
  const [{ origins, dial, auth }, { withAuthService }, { Auth }] = await Promise.all([
    targetOf(options),
    import("../tools/cluster/auth-service.js"),
    import("../protocol/generated/auth_pb.js"),
  ]);
  const settings = { endpoints: origins, dial, auth, clock: systemClock, random: systemRandom };
  const { lines, json } = await withAuthService(settings, (call) => work(call, Auth.method));
  await print(options.json ? `${jsonOf(json)}\n` : lines.map((line) => `${printable(line)}\n`).join(""));
}

/** Makes one change, and prints this line if it works. */
export function change(
  options: ClientOptions,
  line: string,
  work: (call: CallAuth, rpcs: typeof Auth.method) => Promise<unknown>,
): Promise<void> {
  return manage(options, (call, rpcs) => work(call, rpcs).then(() => ({ lines: [line], json: {} })));
}

function stateOf(enabled: boolean): Outcome {
  return { lines: [`Authentication is ${enabled ? "on" : "off"}.`], json: { enabled } };
}
