import { expect, test } from "vitest";
import { changeMember } from "../admin.js";
import { simulate } from "../script.js";
import {
  add,
  addLearner,
  ask,
  change,
  haltOf,
  idOf,
  join,
  overhear,
  roleOf,
  rolesOf,
} from "./membership.fixture.js";
import { hold } from "./scenario.fixture.js";

const latestVersion = ({ member }) => member.raft.membership.configuration.version;
const isChangeRequest = ({ kind }) => kind === "changeRequest";

// With a promoting e and its successor promoting f, {a, e, one more} and {two others, f} would both be quorums.
test("a new leader makes no change until its term has buried the one that the last leader left", () =>
  simulate({ members: 4 }, async (world) => {
    const a = await world.leader();
    const [b, c, d] = world.others(a);
    const [e, f] = [await addLearner(world), await addLearner(world)];
    const version = latestVersion(a);
    const requests = hold(world, (frame) => isChangeRequest(frame) && frame.to === a);
    const promotion = changeMember(world, b.run, "promote", idOf(f));
    await world.until(() => requests.frames.length > 0);

    hold(world, ({ from, to }) => from === a && to !== e && latestVersion(a) > version);
    void changeMember(world, a.run, "promote", idOf(e));
    await world.until(() => latestVersion(e) > version);
    world.isolate(a, e);
    const starved = (leader) => (leader === d ? c : d);
    const appends = hold(world, ({ from, to, kind }) => kind === "append" && to === starved(from));
    await world.until(() => world.currentLeader !== undefined && world.currentLeader !== a);
    await world.advance(700);
    expect([b, c, d, f].map(latestVersion)).toEqual(Array(4).fill(version));

    appends.release();
    expect(await world.settle(promotion)).toMatchObject({ status: 200 });
    a.restart();
    world.peerLinks.filters.clear();
    world.heal();
    await world.converge();
    expect(rolesOf(world, [e, f])).toEqual(["learner", "voter"]);
    expect(e.member.raft.membership.isVoter(idOf(e))).toBe(false);
  }));

// A term that grew while it was away would unseat the leader each time that it spoke.
test("a voter removed while cut off is told so, and comes back as a non-voter with no election", () =>
  simulate({}, async (world) => {
    const leader = await world.leader();
    const { term } = leader.member;
    const [outcast] = world.others(leader);
    world.isolate(outcast);
    await change(world, "remove", outcast);
    await world.advance(4000);
    expect(outcast.member.term).toBe(term);
    world.heal();
    expect(await haltOf(world, outcast)).toMatchObject({
      kind: "removed",
      message: expect.stringContaining("--join"),
    });

    world.isolate(outcast);
    outcast.start();
    expect(await haltOf(world, outcast)).toMatchObject({ kind: "removed" });

    world.heal();
    outcast.wipe();
    await join(world, { nonVoter: true }, outcast);
    await world.converge();
    expect(roleOf(world, outcast)).toBe("non-voter");
    expect(leader.member.status()).toMatchObject({ role: "leader", term });
  }));

// Were it to count at once, a typing error in its URL would stop the cluster for good.
test("a voter added to a cluster of one counts only once it has started and caught up", () =>
  simulate({ members: 1 }, async (world) => {
    const [first] = world.machines;
    const second = await add(world, "voter");
    await world.advance(2000);
    await world.put("before it starts", "v");

    second.start();
    await world.until(() => second.formed);
    second.disk.hang();
    await world.advance(2000);
    await world.put("while it is behind", "v");
    expect(await ask(world, "promote", second)).toMatchObject({ status: 409, body: { kind: "behind" } });
    expect(first.member.raft.membership.quorum).toBe(1);

    second.disk.resume();
    await world.until(() => roleOf(world, second) === "voter", 1500);
    expect(await world.get("while it is behind", { via: second, stale: true })).toBe("v");
  }));

// Two voters of which one is down can do nothing, not even undo the change.
test.each(["remove", "demote"])("to %s a live voter just after another has died is refused", (action) =>
  simulate({}, async (world) => {
    const [live, dead] = world.others(await world.leader());
    dead.powerLoss();
    const { body } = await ask(world, action, live);
    expect(body).toMatchObject({
      kind: "quorum",
      error: expect.stringContaining(`remove ${dead.name} first`),
    });
    await change(world, action, dead);
  }),
);

// A leader that simply left would cost its clients an election timeout.
test.each([
  ["remove", undefined],
  ["demote", "non-voter"],
])("asked to %s itself, the leader hands over first", (action, role) =>
  simulate({}, async (world) => {
    const leader = await world.leader();
    const { term } = leader.member;
    const requests = overhear(world, "voteRequest");
    world.halts.expected = (machine, error) => machine === leader && error.kind === "removed";
    await change(world, action, leader, leader);
    await world.advance(2000);
    expect(roleOf(world, leader)).toBe(role);
    expect(leader.run === undefined).toBe(action === "remove");
    expect(new Set(requests.map(({ ballot }) => ballot))).toEqual(new Set(["handover"]));
    expect(world.ledger.at(world.ledger.lastIndex).entry.term).toBe(term + 1);
  }),
);

// The network may deliver a frame twice, and the second time long after the operator has thought again.
test("a late copy of a granted request undoes nothing", () =>
  simulate({}, async (world) => {
    const [via, target] = world.others(await world.leader());
    const requests = hold(world, isChangeRequest);
    world.time.after(100, requests.release);
    await change(world, "demote", target, via);
    await change(world, "promote", target, via);
    expect(requests.frames).toHaveLength(1);
    requests.release();
    await world.advance(1000);
    expect(roleOf(world, target)).toBe("voter");
  }));

// The operator was told no, and the version is still the one that the request names.
test("a late copy of a refused request is not granted once the reason has passed", () =>
  simulate({}, async (world) => {
    const [via] = world.others(await world.leader());
    const learner = await addLearner(world);
    learner.crash();
    const requests = hold(world, isChangeRequest);
    world.time.after(100, requests.release);
    expect(await ask(world, "promote", learner, via)).toMatchObject({ status: 409 });
    await world.start(learner);
    await world.converge();
    expect(requests.frames).toHaveLength(1);
    requests.release();
    await world.advance(1000);
    expect(roleOf(world, learner)).toBe("learner");
  }));

// Holding the entry alone, it would neither campaign nor vote for the shorter logs of the two that need it.
test("three of four voters still elect when the leader dies while only the voter that it demotes hears it", () =>
  simulate({ members: 4 }, async (world) => {
    const leader = await world.leader();
    const [target] = world.others(leader);
    const version = latestVersion(leader);
    hold(world, ({ from, to }) => from === leader && to !== target && latestVersion(leader) > version);
    void changeMember(world, leader.run, "demote", idOf(target));
    await world.until(() => latestVersion(leader) > version);
    await world.advance(300);
    leader.crash();
    await world.put("k", "v");
    expect(roleOf(world, target)).toBe("voter");
  }));

// Every address that it knows is dead, and its own configuration says that the caller is no member.
test.each([
  ["log", {}],
  ["snapshot", { logKeptBytes: 0 }],
])("a follower that slept while the others were replaced catches up from a stranger's %s", (_, settings) =>
  simulate({ settings: { ...settings, stableAfterMs: 200 } }, async (world) => {
    const [sleeper, ...replaced] = world.machines;
    world.halts.expected = (machine, error) => replaced.includes(machine) && error.kind === "removed";
    await world.stop(sleeper);
    for (const old of replaced) {
      const fresh = await join(world);
      await world.until(() => roleOf(world, fresh) === "voter");
      await change(world, "remove", old, fresh);
      await haltOf(world, old);
    }
    await world.put("k", "v");
    await world.advance(1500);
    await world.start(sleeper);
    expect(await world.get("k", { via: sleeper })).toBe("v");
    expect(sleeper.member.members().map(({ name }) => name)).toEqual(["a", "d", "e"]);
  }),
);
