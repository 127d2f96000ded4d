#!/usr/bin/env node
// Each command imports its heavy code only when it runs, so a client never loads the server.
import { Command } from "commander";
import { VERSION } from "../base/version.js";
import { reportFailure } from "./failure.js";
import { addServeCommand } from "./serve.js";
import { addStatusCommand } from "./status.js";

const program = new Command("tenure")
  .description("Leader election, locks and a consistent key-value store, with fencing tokens.")
  .version(VERSION)
  .showHelpAfterError("Add --help for usage and examples.")
  .configureOutput({ outputError: (text, write) => write(text.replace(/^error:/, "tenure:")) })
  .exitOverride();

addServeCommand(program);
addStatusCommand(program);

await program.parseAsync().catch(reportFailure);
