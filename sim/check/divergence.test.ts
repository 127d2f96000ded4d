import { expect, test } from "vitest";
import { misapply } from "../corruption.js";
import { wrap } from "../observer.js";
import { flip, saveSnapshot } from "../scenarios/divergence.fixture.js";
import { hold } from "../scenarios/scenario.fixture.js";
import { simulate } from "../script.js";

function catches(finding, tamper) {
  test(`the checker of promise 4 catches a member that ${finding}`, async () => {
    const run = simulate({}, async (world) => {
      await world.put("k", "v");
      await world.converge();
      await tamper(world, world.others(await world.leader())[0]);
      await world.advance(1000);
    });
    const message = expect.stringContaining(finding);
    await expect(run).rejects.toMatchObject({ checker: "no silent divergence", message });
  });
}

async function quarantine(world, machine) {
  hold(world, ({ kind }) => kind === "snapshotChunk");
  misapply(world, machine.run, "skips");
  await world.put("k", "w");
  await world.until(() => machine.member.withdrawn);
}

catches("has a wrong state, and nobody has noticed", (world, machine) => flip(world, machine, "k"));

catches("was quarantined, and was not wrong", (_, { member }) => {
  wrap(member.inbox.parts.applier.digestLog, "at", (proceed) => (proceed() ?? 0n) + 1n);
});

catches("passed for agreeing", async (world, machine) => {
  const { digestLog } = world.currentLeader.member.inbox.parts.applier;
  wrap(machine.member.inbox.parts.applier.digestLog, "at", (_, index) => digestLog.at(index));
  misapply(world, machine.run, "skips");
  await world.put("k", "w");
});

catches("the alarm has ended by itself", async (world, machine) => {
  const leader = await world.leader();
  const [third] = world.others(leader, machine);
  flip(world, leader, "k");
  flip(world, third, "k");
  for (const each of [leader, third]) await saveSnapshot(world, each);
  third.member.inbox.parts.integrity.status.change({ sources: [leader.member.id] });
  await world.advance(1000);
  flip(world, machine, "k");
  for (const { member } of world.machines) member.inbox.parts.integrity.status.change({ disputed: false });
});

catches("answered /etcdserverpb.KV/Range during a dispute", async (world, machine) => {
  world.others(await world.leader(), machine)[0].crash();
  Object.defineProperty(machine.member, "withdrawn", { value: false });
  misapply(world, machine.run, "skips");
  await world.put("k", "w");
});

catches("left its quarantine with a wrong state", async (world, machine) => {
  await quarantine(world, machine);
  machine.member.inbox.parts.integrity.quarantine.end(0, "tampered with");
});

catches("answered /etcdserverpb.KV/Range from its quarantine", async (world, machine) => {
  await quarantine(world, machine);
  Object.defineProperty(machine.member, "withdrawn", { value: false });
  const stale = Uint8Array.of(0x0a, 1, 0x6b, 0x38, 1);
  (await world.settle(machine.run.service.get("/etcdserverpb.KV/Range").call(stale, {})))();
});
