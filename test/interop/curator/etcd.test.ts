import { incident } from "../../curator/incident.suite.js";
import { registry } from "../../curator/registry.suite.js";
import { service } from "../../curator/service.suite.js";
import { slow } from "../../curator/slow.suite.js";
import { playOn } from "../../curator/stage.js";

playOn("etcd", [incident, service, registry, slow]);
