// Each rule of the membership checker is shown a member that breaks it.
import { clone } from "@bufbuild/protobuf";
import { expect, test } from "vitest";
import { demote, move, promote, recordIn, remove } from "../../src/member/membership/edits.js";
import { ConfigurationSchema, Promotion, Role } from "../../src/protocol/generated/configuration_pb.js";
import { add, addLearner, handOver, idOf, install, join } from "../scenarios/membership.fixture.js";
import { simulate } from "../script.js";

function catches(what, finding, tamper, options = {}) {
  test(`catches ${what}`, async () => {
    const run = simulate({ featureLevel: 1, ...options }, async (world) => {
      const leader = await world.leader();
      const [follower, third] = world.others(leader);
      await tamper({ world, leader, follower, third });
      await world.advance(200);
    });
    // The rest of the message is the timeline.
    await expect(run).rejects.toThrow(new RegExp(`^seed 1 broke .*${finding}`));
  });
}

/** Has a leader append an edit's result, past its judge. */
function force({ member: { raft } }, edit) {
  const next = edit(raft.membership.configuration);
  try {
    raft.leadership.reconfigure(next);
  } catch {
    // Raft asserts some of the same rules, but the checker has looked by then.
  }
}

/** An edit that the product does not have. */
const altering = (alter) => (configuration) => {
  const next = clone(ConfigurationSchema, configuration);
  next.version++;
  alter(next);
  return next;
};
const setting = (machine, fields) => altering((next) => Object.assign(recordIn(next, idOf(machine)), fields));
const nothing = altering(() => {});

function say(world, { run }, to, message) {
  world.membership.turned(run, [{ to: idOf(to), message }]);
}

const joinNonVoter = async (world) => {
  const machine = await join(world, { nonVoter: true });
  await world.converge();
  return machine;
};

catches("a leader whose own log gives it no vote", "leads, and has no vote", ({ leader }) => {
  const { configurations } = leader.member.raft.log;
  configurations.restart(demote(idOf(leader))(configurations.latest));
});

catches(
  "a non-voter that believes itself a voter",
  "campaigns, and has no vote",
  async ({ world, leader }) => {
    const nonVoter = await joinNonVoter(world);
    const { configurations } = nonVoter.member.raft.log;
    configurations.restart(promote(idOf(nonVoter))(configurations.latest));
    say(world, nonVoter, leader, { type: "voteRequest" });
  },
);

catches("a handover to a learner", "hands over to a member that has no vote", async ({ world, leader }) => {
  say(world, leader, await addLearner(world), { type: "takeOver" });
});

catches(
  "a request for a non-voter's vote",
  "canvasses a member that has no vote",
  async ({ world, follower }) => {
    say(world, follower, await joinNonVoter(world), { type: "voteRequest" });
  },
);

catches("a second directory for one member", "on another directory", ({ world, follower }) => {
  world.membership.configuration = setting(follower, { incarnation: 1n })(world.membership.configuration);
});

catches("a member that applies past its level", "applies entries of level 2", ({ world }) => {
  world.membership.configuration = { ...world.membership.configuration, featureLevel: 2 };
});

catches("a change by a new leader", "before its term has committed", async ({ world, leader, follower }) => {
  void leader.member.moveLeader(idOf(follower));
  follower.disk.syncLatencyMs = 20;
  await world.until(() => follower.member.raft.leadership !== undefined);
  world.membership.turned(follower.run, []);
  force(follower, nothing);
});

catches("two changes at once", "while another is in flight", ({ leader, follower }) => {
  force(leader, move(idOf(follower), ["http://elsewhere:2380"]));
  force(leader, nothing);
});

catches("a step of two voters", "changes two voters", ({ leader, follower, third }) => {
  force(leader, (configuration) => demote(idOf(third))(demote(idOf(follower))(configuration)));
});

catches("a level that falls", "lowers the feature level", async ({ world }) => {
  for (const machine of world.machines) await install(world, machine, 2);
  force(
    await world.leader(),
    altering((next) => Object.assign(next, { featureLevel: 1 })),
  );
});

catches("a level that rises early", "not the lowest of the members'", ({ leader }) => {
  force(
    leader,
    altering((next) => Object.assign(next, { featureLevel: 2 })),
  );
});

const UNASKED = "changes the role or directory of .* unasked";

catches("a newcomer with a vote", UNASKED, ({ leader }) => {
  force(
    leader,
    altering(({ members }) => members.push({ ...members[0], id: 1n })),
  );
});

catches("a vote for a member that has not started", UNASKED, async ({ world, leader }) => {
  await add(world, "voter");
  force(leader, promote(leader.member.members().find(({ started }) => !started).id));
});

catches("a record given to another directory", UNASKED, ({ leader, follower }) => {
  force(leader, setting(follower, { incarnation: 1n }));
});

catches("a demotion that nobody asked for", UNASKED, ({ leader, follower }) => {
  force(leader, demote(idOf(follower)));
});

for (const [what, prepare, fields] of [
  ["a non-voter's promotion", joinNonVoter, { role: Role.VOTER }],
  ["a non-voter turned learner", joinNonVoter, { role: Role.LEARNER }],
  ["the promotion of an operator's learner", addLearner, { role: Role.VOTER }],
  ["an operator's learner given to the autopilot", addLearner, { promotion: Promotion.WHEN_STABLE }],
]) {
  catches(what, UNASKED, async ({ world, leader }) => force(leader, setting(await prepare(world), fields)));
}

catches("a removal below the floor", "goes below 3 voters", ({ leader, follower }) => {
  force(leader, remove(idOf(follower)));
});

const eager = { members: 4, settings: { deadAfterMs: 1000 } };

catches(
  "the removal of a member that answers",
  "after seeing it silent for 0",
  async ({ world, leader, follower }) => {
    await world.advance(1500);
    force(leader, remove(idOf(follower)));
  },
  eager,
);

catches(
  "a removal on silence that an earlier leader saw",
  "after seeing it silent for 0",
  async ({ world, follower, third }) => {
    follower.crash();
    await world.advance(700);
    await handOver(world, third);
    await world.advance(700);
    force(third, remove(idOf(follower)));
  },
  eager,
);

catches(
  "a removal while removal is turned off",
  "silent for .* of 0.000 s",
  ({ leader, follower }) => force(leader, remove(idOf(follower))),
  { members: 4, settings: { deadAfterMs: 0 } },
);
