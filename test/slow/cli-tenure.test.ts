import { commandSuite } from "../cli/command.suite.js";
import { scenesOn } from "../cli/harness.js";

commandSuite(scenesOn("tenure"));
