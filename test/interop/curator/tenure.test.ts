import { playOn } from "../../curator/stage.js";
import { commands } from "./commands.suite.js";
import { slow } from "./slow.suite.js";

playOn("tenure", [commands, slow]);
