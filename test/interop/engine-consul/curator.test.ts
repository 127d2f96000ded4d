import { incident } from "../../curator/incident.suite.js";
import { registry } from "../../curator/registry.suite.js";
import { service } from "../../curator/service.suite.js";
import { playOn } from "../../curator/stage.js";
import { consulDriver } from "../../engine-suite/consul-driver.js";
import { isolated } from "../../support/isolated.js";

/** These name which of two contenders wins, and Consul has no queue. */
const ORDERED = /^leadership moves between two other copies|^each tenure gets a new handler/;
const unordered = (scenario) => (title, play) => ORDERED.test(title) || scenario(title, play);

isolated(import.meta.url, () =>
  playOn(
    "consul",
    [incident, service, registry].map((part) => (scenario) => part(unordered(scenario))),
    consulDriver("consul"),
  ),
);
