// The Consul engine on Tenure's own Consul API.
import { expect, vi } from "vitest";
import { examineConsul } from "../../../src/tools/doctor/consul/index.js";
import { consul } from "../../engine-suite/consul.js";
import { asConsul, consulDriver } from "../../engine-suite/consul-driver.js";
import { engineSuite } from "../../engine-suite/suite.js";

function doctor(scenario) {
  scenario("doctor does not take Tenure for Consul", async ({ server: { url } }) => {
    await expect(examineConsul([asConsul(url)], {}, 60_000)).rejects.toThrow(`--endpoints ${url}`);
  });
}

function limits(scenario) {
  scenario("a transaction takes 128 operations", async (scene) => {
    const { kv } = await scene.connect();
    const success = Array.from({ length: 128 }, (_, index) => ({ put: `${scene.name}/${index}`, value: "" }));
    await kv.transaction({ success });
    expect((await kv.list(`${scene.name}/`)).entries).toHaveLength(128);
  });
}

vi.setConfig({ maxConcurrency: 12 });
engineSuite(consulDriver("tenure"), { timeout: 150_000, more: [consul, doctor, limits] });
