import { expect, test } from "vitest";
import { simulate } from "../script.js";

/** Two of three have a write. The leader is down, and the other is stopped with a damaged log. */
async function damage(world) {
  const leader = await world.leader();
  const [damaged, behind] = world.others(leader);
  world.isolate(behind);
  await world.put("k", "v");
  await world.stop(damaged);
  leader.powerLoss();
  world.heal();
  damaged.disk.lose("log-0000000000000001");
  return damaged;
}

test("a vote by a member that lost a committed entry is caught", async () => {
  const run = simulate({}, async (world) => {
    const damaged = await damage(world);
    await world.start(damaged);
    Object.defineProperty(damaged.member.raft, "incomplete", { value: false });
    await world.advance(3000);
  });
  await expect(run).rejects.toThrow(/"leader completeness".*which it once had/);
});

test("a log that is lost for no known reason is caught", async () => {
  const run = simulate({}, async (world) => {
    const damaged = await damage(world);
    damaged.disk.damaged = false;
    damaged.start();
    await world.advance(100);
  });
  await expect(run).rejects.toThrow(/"durability".*nothing was wrong with its files/);
});
