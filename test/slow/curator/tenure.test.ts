import { commands } from "../../curator/commands.suite.js";
import { slow } from "../../curator/slow.suite.js";
import { playOn } from "../../curator/stage.js";

playOn("tenure", [commands, slow]);
