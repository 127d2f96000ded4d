import { expect, vi } from "vitest";
import { consul } from "../../engine-suite/consul.js";
import { consulDriver } from "../../engine-suite/consul-driver.js";
import { engineSuite } from "../../engine-suite/suite.js";
import { isolated } from "../../support/isolated.js";

function limits(scenario) {
  scenario("a release that takes only 64 operations says so, and writes nothing", async (scene) => {
    const { kv } = await scene.connect();
    const success = Array.from({ length: 65 }, (_, index) => ({ put: `${scene.name}/${index}`, value: "" }));
    await expect(kv.transaction({ success })).rejects.toMatchObject({
      name: "RequestError",
      message: expect.stringContaining("(65 > 64)"),
    });
    expect((await kv.list(`${scene.name}/`)).entries).toEqual([]);
  });
}

// Most of these tests only wait.
vi.setConfig({ maxConcurrency: 12 });
isolated(import.meta.url, () =>
  engineSuite(consulDriver("consul"), { timeout: 150_000, more: [consul, limits] }),
);
