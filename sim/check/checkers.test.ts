// Each checker that watches members is shown a cluster that has been tampered with.
import { create } from "@bufbuild/protobuf";
import { expect, test } from "vitest";
import { Role } from "../../src/protocol/generated/configuration_pb.js";
import { PutRequestSchema } from "../../src/protocol/generated/etcd_pb.js";
import { checkProgress } from "../fuzz/progress.js";
import { Workload } from "../fuzz/workload/workload.js";
import { simulate } from "../script.js";

function catches(checker, what, tamper) {
  test(`"${checker}" catches ${what}`, async () => {
    const run = simulate({}, async (world) => {
      const leader = await world.leader();
      const [follower, third] = world.others(leader);
      await tamper({ world, leader, follower, third });
      await world.advance(4000);
    });
    await expect(run).rejects.toMatchObject({
      checker,
      message: expect.stringMatching(/^seed 1 broke .*cluster formed/s),
    });
  });
}

const needsNobody = ({ member }) => Object.assign(member.raft.membership, { hasQuorum: () => true });
const forged = ({ index, term }) => ({ index, term, kind: 0, data: Uint8Array.of(1) });

function commitForged({ member: { raft } }) {
  raft.log.append(forged({ index: raft.log.lastIndex + 1, term: raft.term }));
  raft.log.commit(raft.log.lastIndex);
}

catches("election safety", "two members that each elect themselves", ({ world, follower, third }) => {
  for (const machine of [follower, third]) {
    world.isolate(machine);
    needsNobody(machine);
  }
});

catches("only voters lead", "a leader that is no voter", async ({ world, follower }) => {
  const { raft } = follower.member;
  world.isolate(follower);
  needsNobody(follower);
  await world.until(() => raft.role === "leader");
  for (const record of raft.membership.configuration.members) record.role = Role.NON_VOTER;
});

catches("one vote a term", "a second vote", ({ world, follower, third }) => {
  const message = { type: "voteReply", term: 9, pre: false, granted: true };
  const messages = [follower, third].map(({ member }) => ({ to: member.id, message }));
  for (const observer of world.observers) observer.turned?.(follower.run, messages);
});

catches("log matching", "two entries at one position", ({ world, follower }) => {
  const entries = [forged(follower.member.raft.log.last)];
  for (const observer of world.observers) observer.writing?.(follower.run, { entries });
});

catches("leader completeness", "a leader that lacks an entry", async ({ world, follower }) => {
  world.isolate(follower);
  await world.put("k", "v");
  needsNobody(follower);
});

catches("state machine safety", "two entries committed at one index", async ({ world, follower }) => {
  world.isolate(follower);
  await world.put("k", "v");
  commitForged(follower);
});

catches("durability", "a commit that is on no disk", ({ leader }) => commitForged(leader));

catches("durability", "a synced entry that a restart loses", async ({ world, follower }) => {
  await world.put("k", "v");
  await world.converge();
  follower.crash();
  const [name, bytes] = [...follower.disk.contents()].findLast(([name]) => name.startsWith("log-"));
  follower.disk.flipByte(name, bytes.length - 1);
  follower.start();
});

catches("identical states", "a write that bypassed the log", ({ follower }) => {
  follower.member.state.apply(0, { case: "put", value: create(PutRequestSchema, { key: Buffer.from("k") }) });
});

catches("fresh reads", "a read that asks nobody", async ({ world, follower }) => {
  world.isolate(follower);
  await world.put("k", "v");
  follower.member.inbox.parts.reads.confirm = async () => {};
  await world.get("k", { via: follower });
});

catches("no early expiry", "a lease that ends 100 ms early", async ({ world, leader }) => {
  leader.member.inbox.parts.applier.leaseClock.start(await world.grant(2), 1900);
});

catches("no early expiry", "a renewal that never reached the log", async ({ world, follower }) => {
  const lease = await world.grant(2);
  await world.advance(1000);
  follower.member.inbox.parts.renewals.add = async () => 2;
  await follower.member.renew(lease);
});

catches("no late expiry", "a lease that ends 300 ms late", async ({ world, leader }) => {
  leader.member.inbox.parts.applier.leaseClock.start(await world.grant(2), 2300);
});

catches("one holder", "a holder whose clocks have stopped", async ({ world }) => {
  const [one, two] = [await world.connect("one"), await world.connect("two")];
  await world.settle(one.client.lock("job", { ttl: 2000 }));
  one.suspend();
  one.clock.jumpWall(-60_000);
  await world.settle(two.client.lock("job"));
});

catches("holder gives up first", "a holder that slept through 200 ms", async ({ world }) => {
  const one = await world.connect("one");
  await world.settle(one.client.lock("job", { ttl: 2000 }));
  one.suspend();
  one.clock.jumpWall(-200);
  await world.advance(200);
  one.resume();
});

catches(
  "no halt",
  "a halt that no disk caused",
  ({ follower }) => void follower.member.inbox.stop(new Error("oops")),
);

catches("no unhandled rejection", "one", () => void Promise.reject(new Error("oops")));

catches("no exception", "one in a timer", ({ leader }) => {
  leader.clock.after(1, () => JSON.parse("{"));
});

catches("progress", "a cluster that stays without a quorum", async ({ world, follower, third }) => {
  follower.crash();
  third.crash();
  await checkProgress(world, new Workload(world, world.dice, () => 1), { unsettled: undefined });
});

catches("progress", "a member that stays behind", async ({ world, follower }) => {
  world.isolate(follower);
  await world.put("k", "v");
  await checkProgress(world, new Workload(world, world.dice, () => 1), { unsettled: undefined });
});

catches("linearizability", "a read of what nobody wrote", ({ world }) => {
  const workload = new Workload(world, world.dice, () => 1);
  workload.records.registers.set("k", [
    { client: "c", invokedAt: 1, returnedAt: 2, type: "read", value: "v" },
  ]);
  workload.check();
});
