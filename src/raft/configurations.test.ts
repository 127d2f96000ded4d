import { create } from "@bufbuild/protobuf";
import { describe, expect, test } from "vitest";
import { ConfigurationSchema, Role } from "../protocol/generated/configuration_pb.js";
import { Group, idOf } from "./raft.fixture.js";
import { ELECTION_MAX_TICKS, HEARTBEAT_TICKS, LOYALTY_TICKS } from "./timing.js";

/** Has a leader append the next configuration, in which these members vote and the rest do not. */
function setVoters(raft, names) {
  const { version, members } = raft.membership.configuration;
  const roleOf = (name) => (names.includes(name) ? Role.VOTER : Role.NON_VOTER);
  const next = members.map(({ id, name }) => ({ id, name, role: roleOf(name) }));
  raft.leadership.reconfigure(create(ConfigurationSchema, { version: version + 1n, members: next }));
}

const votersOf = ({ membership }) =>
  membership.configuration.members.flatMap(({ id, name }) => (membership.isVoter(id) ? name : [])).join("");

/** Led by `a`, with the last members demoted until only `voters` vote. */
function led(names, voters) {
  const group = Group.led(names);
  for (let count = names.length - 1; count >= voters.length; count--) {
    setVoters(group.a, names.slice(0, count));
    group.settle();
  }
  return group;
}

// Were b to promote f at once, {b, c, f} could commit what {a, d, e} then overwrites.
describe("after a's promotion of e has reached only e, and b has won the next term", () => {
  function split() {
    const group = led("abcdef", "abcd");
    setVoters(group.a, "abcde");
    group.settle("ae");
    group.restart("acd");
    group.b.campaign("scripted");
    group.settle("bcdf", ({ type, to }) => type !== "append" || to !== "d");
    expect(group.leaders).toBe("b");
    return group;
  }

  /** The first attempt only teaches it the term. */
  function campaignWithDAndE(group) {
    group.restart("de");
    for (let attempt = 0; attempt < 2; attempt++) {
      group.a.campaign("scripted");
      group.settle("ade");
    }
  }

  test("b may change nothing while a could still win", () => {
    const group = split();
    expect(() => setVoters(group.b, "abcdf")).toThrow("one step from a committed one");
    campaignWithDAndE(group);
    expect(group.a.role).toBe("leader");
  });

  test("once b has committed in its term, a cannot win, and a's change is undone", () => {
    const group = split();
    group.run("bcdf", 2 * HEARTBEAT_TICKS);
    setVoters(group.b, "abcdf");
    group.settle("bcf");
    expect(group.b.log.commitIndex).toBe(group.b.log.lastIndex);
    campaignWithDAndE(group);
    expect(group.a.role).not.toBe("leader");
    group.run("abcdef", 2 * HEARTBEAT_TICKS);
    expect([votersOf(group.a), votersOf(group.e)]).toEqual(["abcdf", "abcdf"]);
  });
});

describe("a change", () => {
  test("waits for the one before it to commit", () => {
    const group = Group.led("abcde");
    setVoters(group.a, "abcd");
    group.settle("ab");
    expect(group.a.leadership.mayReconfigure).toBe(false);
    group.run("abc", HEARTBEAT_TICKS);
    expect(group.a.leadership.mayReconfigure).toBe(true);
  });

  test("moves one voter at most, and never the leader", () => {
    const { a } = led("abcde", "abcd");
    for (const voters of ["ab", "abce"]) expect(() => setVoters(a, voters)).toThrow("one step");
    expect(() => setVoters(a, "bcd")).toThrow("hands over");
  });

  test("counts before it is committed, through a restart, and no longer once it is replaced", () => {
    const group = led("abcd", "abc");
    setVoters(group.a, "abcd");
    group.settle("ad");
    group.restart("abcd");
    expect(votersOf(group.d)).toBe("abcd");
    group.b.campaign("scripted");
    group.settle("bc");
    group.run("bcd", HEARTBEAT_TICKS);
    expect(votersOf(group.d)).toBe("abc");
  });

  // Holding it alone, d would neither campaign nor vote for b or c, who need three votes of four.
  test("reaches the voter that it demotes only once it is committed", () => {
    const group = Group.led("abcd");
    setVoters(group.a, "abc");
    group.run("ad", HEARTBEAT_TICKS);
    expect(votersOf(group.d)).toBe("abcd");
    group.run("abd", HEARTBEAT_TICKS);
    expect(votersOf(group.d)).toBe("abc");
  });

  // With a gone, b needs the vote of one that has not heard that it has one.
  test("that promotes a member lets it vote before it knows", () => {
    const group = led("abc", "ab");
    setVoters(group.a, "abc");
    group.settle("ab");
    group.run("bc", 2 * ELECTION_MAX_TICKS);
    expect(group.b.role).toBe("leader");
  });
});

describe("a member without a vote", () => {
  test("counts toward no commit, no read and no leader's quorum", () => {
    const group = led("abcde", "abc");
    const { commitIndex } = group.a.log;
    const round = group.a.leadership.requestRound();
    group.propose("a");
    group.settle("ade");
    expect(group.a.log.commitIndex).toBe(commitIndex);
    expect(group.a.leadership.confirmedRound).toBeLessThan(round);
    group.run("ade", ELECTION_MAX_TICKS);
    expect(group.leaders).toBe("");
  });

  test("does not campaign, even if the leader tells it to", () => {
    const group = led("abcd", "abc");
    expect(group.a.leadership.handOverTo(idOf("d"))).toBe(false);
    group.receive([{ from: "a", to: "d", type: "takeOver", term: 1 }]);
    group.tick("d", 2 * ELECTION_MAX_TICKS);
    group.store("d");
    expect(group.sent({ from: "d" })).toEqual([]);
  });

  test.each(["real", "handover"])("changes no term by asking for a %s vote", (ballot) => {
    const group = led("abcd", "abc");
    group.tick("b", LOYALTY_TICKS);
    const request = { from: "d", type: "voteRequest", term: 9, ballot, last: group.d.log.last };
    group.receive([..."ab"].map((to) => ({ ...request, to })));
    expect([group.a.term, group.b.term, group.leaders]).toEqual([1, 1, "a"]);
  });
});
