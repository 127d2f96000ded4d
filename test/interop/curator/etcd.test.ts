import { incident } from "../../curator/incident.suite.js";
import { registry } from "../../curator/registry.suite.js";
import { service } from "../../curator/service.suite.js";
import { playOn } from "../../curator/stage.js";
import { slow } from "./slow.suite.js";

playOn("etcd", [incident, service, registry, slow]);
