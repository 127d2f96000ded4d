// Each command imports its heavy code only when it runs, so a client never loads the server.
import { Command } from "commander";
import { VERSION } from "../base/version.js";
import { addAgentCommand } from "./agent.js";
import { addAuthCommands } from "./auth.js";
import { addCertsCommand } from "./certs.js";
import { addCuratorCommand } from "./curator.js";
import { addDoctorCommand } from "./doctor.js";
import { reportFailure } from "./failure.js";
import { addHistoryCommand } from "./history.js";
import { addKeyCommands } from "./kv.js";
import { addLeaderCommand } from "./leader.js";
import { addMemberCommands } from "./member.js";
import { addNodeCommands } from "./node.js";
import { print, printable } from "./output.js";
import { addRepairCommand } from "./repair.js";
import { addRoleCommands } from "./role.js";
import { addRunCommands } from "./run.js";
import { addServeCommand } from "./serve.js";
import { addSnapshotCommands } from "./snapshot.js";
import { addStatusCommand } from "./status.js";
import { addUserCommands } from "./user.js";

const HELP = `
Examples:
  tenure serve                   start a server on this machine
  tenure run cron -- ./job.sh    in two more terminals: the job runs in one of them
  tenure leader cron             see which`;

export const program = new Command("tenure")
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

addServeCommand(program);
addRunCommands(program);
addLeaderCommand(program);
addHistoryCommand(program);
addKeyCommands(program);
addStatusCommand(program);
addMemberCommands(program);
addAuthCommands(program);
addUserCommands(program);
addRoleCommands(program);
addRepairCommand(program);
addCertsCommand(program);
addSnapshotCommands(program);
addDoctorCommand(program);
addCuratorCommand(program);
addAgentCommand(program);
addNodeCommands(program);
