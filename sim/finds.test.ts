// Each bug that a random run found, as the shortest script that shows it.
import { expect, test } from "vitest";
import { simulate } from "./script.js";

// It took the cluster's id from a status, which says 0 until then, and later refused the real one.
test("a client that connects while the cluster forms can still fail over", () =>
  simulate({ members: 0 }, async (world) => {
    const [a, b, c] = world.addFounders(3);
    await world.start(a);
    await world.start(b);
    const connecting = world.addClient("web", { endpoints: [a, b] }).connect();
    await world.advance(20);
    c.start();
    const client = await world.settle(connecting);
    await world.settle(client.kv.put("k", "v"));
    a.crash();
    expect((await world.settle(client.kv.get("k")))?.value).toBe("v");
  }));
