// What an engine cannot do, it says.
import { expect } from "vitest";
import { LONG } from "./scene.js";

export function limits(scenario) {
  scenario("a TTL outside the engine's range is refused, with that range", async (scene) => {
    const client = await scene.connectAsIs();
    const { minTtl, maxTtl } = client.capabilities;
    for (const ttl of [minTtl - 1, maxTtl + 1])
      await expect(client.lock(scene.name, { ttl })).rejects.toThrow(`from ${minTtl} to ${maxTtl}`);
  });

  scenario.given({ kv: false })("every use of kv throws, and the tenure stands", async (scene) => {
    const client = await scene.connect();
    const tenure = await client.lock(scene.name, LONG);
    for (const { kv } of [client, tenure]) {
      const uses = [kv.get("a"), kv.list("a"), kv.put("a", ""), kv.delete("a"), kv.transaction({})];
      for (const { reason } of await Promise.allSettled([...uses, kv.watch("a").next()]))
        expect(reason).toMatchObject({ name: "UnsupportedError" });
    }
    expect(tenure.held).toBe(true);
  });
}
