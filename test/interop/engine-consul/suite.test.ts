import { vi } from "vitest";
import { consul } from "../../engine-suite/consul.js";
import { consulDriver } from "../../engine-suite/consul-driver.js";
import { engineSuite } from "../../engine-suite/suite.js";
import { isolated } from "../../support/isolated.js";

// Most of these tests only wait.
vi.setConfig({ maxConcurrency: 12 });
isolated(import.meta.url, () => engineSuite(consulDriver("consul"), { timeout: 150_000, more: [consul] }));
