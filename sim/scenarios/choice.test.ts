import { expect, test } from "vitest";
import { misapply } from "../corruption.js";
import { simulate } from "../script.js";
import { alarmsAt, integrityOf, repaired, trust } from "./divergence.fixture.js";

// A small state can be repaired between two comparisons of digests, and its copy then has no say.
test.each([
  ["a follower ends the alarm", "follower", 1, 1],
  ["the leader ends the alarm", "leader", 1, 1],
  ["a follower ends the alarm, though its digest is on the way", "follower", 60, 6],
])("an operator's choice against %s", (_, role, latencyMs, seed) =>
  simulate({ members: 2, seed }, async (world) => {
    const leader = await world.leader();
    const [follower] = world.others(leader);
    const [wrong, right] = role === "leader" ? [leader, follower] : [follower, leader];
    await world.converge();
    world.network.weather = { ...world.network.weather, latencyMs };
    misapply(world, wrong.run, "skips");
    await world.put("k", "v", { via: right });
    await world.until(() => alarmsAt(leader).includes("no-majority"));
    await world.advance(1000);
    await trust(world, right.name);
    await repaired(world, wrong);
    await world.until(() => world.machines.every((each) => alarmsAt(each).length === 0), 5000);
    await world.until(() => integrityOf(right).digest.result === "agreed", 5000);
    expect(await world.get("k", { via: wrong })).toBe("v");
  }),
);
