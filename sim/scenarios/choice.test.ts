import { expect, test } from "vitest";
import { misapply } from "../corruption.js";
import { simulate } from "../script.js";
import { alarmsAt, integrityOf, repaired, saveSnapshot, trust } from "./divergence.fixture.js";
import { hold } from "./scenario.fixture.js";

/** Has one member go wrong in its files too, and the operator choose the other. */
async function choose(world, right, wrong) {
  misapply(world, wrong.run, "skips");
  await world.put("k", "v", { via: right });
  const answers = hold(world, ({ kind }) => kind === "appendAck");
  await world.until(() => world.divergence.wrong(wrong.run));
  await saveSnapshot(world, wrong);
  answers.release();
  await world.until(() => alarmsAt(right).includes("no-majority"));
  await world.advance(1000);
  expect(await trust(world, right.name)).toMatchObject({ differing: [wrong.name] });
  await repaired(world, wrong);
  await world.until(() => [right, wrong].every((each) => alarmsAt(each).length === 0), 5000);
  expect(await world.get("k", { via: wrong })).toBe("v");
}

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
    await choose(world, right, wrong);
    await world.until(() => integrityOf(right).digest.result === "agreed", 5000);
  }),
);

test("a choice ends the alarm with a third voter down, and the copy still does not speak for that one", () =>
  simulate({}, async (world) => {
    const leader = await world.leader();
    const [follower, down] = world.others(leader);
    await world.converge();
    down.crash();
    await choose(world, leader, follower);
    await world.advance(5000);
    expect(integrityOf(follower)).toMatchObject({ copy: true, digest: { result: "could-not-compare" } });
    await world.start(down);
    await world.until(() => !integrityOf(follower).copy, 5000);
  }));
