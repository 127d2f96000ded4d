import { incident } from "../../curator/incident.suite.js";
import { registry } from "../../curator/registry.suite.js";
import { service } from "../../curator/service.suite.js";
import { playOn } from "../../curator/stage.js";
import { consulDriver } from "../../engine-suite/consul-driver.js";
import { isolated } from "../../support/isolated.js";

isolated(import.meta.url, () => playOn("consul", [incident, service, registry], consulDriver("consul")));
