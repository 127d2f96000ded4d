import { expect, test } from "vitest";
import { simulate } from "../script.js";

test("the library knows that a write to a full store had no effect", () =>
  simulate({ settings: { quotaBytes: 50_000 } }, async (world) => {
    const { kv } = (await world.connect("app")).client;
    await world.settle(kv.put("ballast", "x".repeat(60_000)));
    await world.converge();
    await expect(world.settle(kv.put("k", "v"))).rejects.toMatchObject({
      name: "RequestError",
      message: expect.stringContaining("the store is full"),
    });
    expect(await world.get("k")).toBeUndefined();
  }));
