import { commandSuite } from "./command.suite.js";
import { scenesOn } from "./harness.js";

commandSuite(scenesOn("tenure"));
