// Loading modules is most of a command's start-up, so only the named command is loaded, and it imports its
// heavy code only when it runs.
import { Command } from "commander";
import { VERSION } from "../base/version.js";
import { reportFailure } from "./failure.js";
import { print, printable } from "./output.js";

const HELP = `
Examples:
  tenure serve                   start a server on this machine
  tenure run cron -- ./job.sh    in two more terminals: the job runs in one of them
  tenure leader cron             see which`;

/** In the order of the help. */
const GROUPS: readonly (readonly [names: string[], load: () => Promise<(program: Command) => void>])[] = [
  [["serve"], async () => (await import("./serve.js")).addServeCommand],
  [["run", "lock"], async () => (await import("./run.js")).addRunCommands],
  [["leader"], async () => (await import("./leader.js")).addLeaderCommand],
  [["history"], async () => (await import("./history.js")).addHistoryCommand],
  [["get", "put", "del", "watch"], async () => (await import("./kv.js")).addKeyCommands],
  [["init"], async () => (await import("./init.js")).addInitCommand],
  [["status"], async () => (await import("./status.js")).addStatusCommand],
  [["member"], async () => (await import("./member.js")).addMemberCommands],
  [["auth"], async () => (await import("./auth.js")).addAuthCommands],
  [["user"], async () => (await import("./user.js")).addUserCommands],
  [["role"], async () => (await import("./role.js")).addRoleCommands],
  [["repair"], async () => (await import("./repair.js")).addRepairCommand],
  [["certs"], async () => (await import("./certs.js")).addCertsCommand],
  [["snapshot"], async () => (await import("./snapshot.js")).addSnapshotCommands],
  [["doctor"], async () => (await import("./doctor.js")).addDoctorCommand],
  [["curator"], async () => (await import("./curator.js")).addCuratorCommand],
  [["agent"], async () => (await import("./agent.js")).addAgentCommand],
  [["node"], async () => (await import("./node.js")).addNodeCommands],
];

/** The program with the command of this name. Any other word gets all of them, for help and suggestions. */
export async function programFor(word = ""): Promise<Command> {
  const named = GROUPS.filter(([names]) => names.includes(word));
  const program = bareProgram();
  for (const add of await Promise.all((named.length > 0 ? named : GROUPS).map(([, load]) => load())))
    add(program);
  return program;
}

function bareProgram(): Command {
  return new Command("tenure")
    .description("Leader election, locks and a consistent key-value store, with fencing tokens.")
    .version(VERSION)
    .showHelpAfterError("Add --help for usage and examples.")
    .configureOutput({
      writeOut: (text) => void print(text).catch(reportFailure),
      outputError(text, write) {
        // The value of a flag that does not exist may be a password.
        const safe = text.replace(/^(error: unknown option '[^=']*)=.*'/s, "$1'");
        write(printable(safe, "\n").replace(/^error:/, "tenure:"));
      },
    })
    .addHelpText("after", HELP)
    .exitOverride();
}
