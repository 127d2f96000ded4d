// The Consul engine on Tenure's own Consul API.
import { expect, vi } from "vitest";
import { examineConsul } from "../../../src/doctor/consul/index.js";
import { consul } from "../../engine-suite/consul.js";
import { asConsul, consulDriver } from "../../engine-suite/consul-driver.js";
import { engineSuite } from "../../engine-suite/suite.js";

function doctor(scenario) {
  scenario("doctor does not take Tenure for Consul", async ({ server: { url } }) => {
    await expect(examineConsul([asConsul(url)], {}, 60_000)).rejects.toThrow(`--endpoints ${url}`);
  });
}

vi.setConfig({ maxConcurrency: 12 });
engineSuite(consulDriver("tenure"), { timeout: 150_000, more: [consul, doctor] });
