import { incident } from "./incident.suite.js";
import { registry } from "./registry.suite.js";
import { service } from "./service.suite.js";
import { playOn } from "./stage.js";

playOn("tenure", [incident, service, registry]);
