// The Consul engine on Tenure's own Consul API.
import { vi } from "vitest";
import { consul } from "../../engine-suite/consul.js";
import { consulDriver } from "../../engine-suite/consul-driver.js";
import { engineSuite } from "../../engine-suite/suite.js";

vi.setConfig({ maxConcurrency: 12 });
engineSuite(consulDriver("tenure"), { timeout: 150_000, more: [consul] });
