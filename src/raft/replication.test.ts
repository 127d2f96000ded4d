import { describe, expect, test } from "vitest";
import { UNAPPLIED_MAX_BYTES } from "./leader.js";
import { APPEND_MAX_BYTES, IN_FLIGHT_MAX_BYTES } from "./progress.js";
import { Group } from "./raft.fixture.js";
import { ELECTION_MAX_TICKS, HEARTBEAT_TICKS } from "./timing.js";

const isElection = ({ type }) => type.startsWith("vote");

/** Elects a member with these votes, and loses its first appends. */
function elect(group, name, voters) {
  group.restart(voters);
  for (let attempt = 0; attempt < 3 && group[name].role !== "leader"; attempt++) {
    group[name].campaign("scripted");
    group.settle(voters, isElection);
  }
  return group[name].role === "leader";
}

describe("figure 8 of the Raft paper: an older term's entry on a majority", () => {
  function entryOnMajority() {
    const group = new Group({ a: [1], b: [1], c: [1], d: [1], e: [1] });
    elect(group, "a", "abc");
    // It fills an append, and so travels without the entry that opens the next term.
    group.propose("a", APPEND_MAX_BYTES);
    group.run("ab", HEARTBEAT_TICKS);
    elect(group, "e", "cde");
    elect(group, "a", "abc");
    group.run("abc", HEARTBEAT_TICKS, ({ to, entries }) => to !== "c" || entries.at(-1)?.term !== 4);
    expect([..."abce"].map((name) => group.terms(name).join(""))).toEqual(["1224", "1224", "122", "13"]);
    expect(group.progress("a", "c").matchIndex).toBe(3);
    return group;
  }

  test("is not committed, and can still be replaced", () => {
    const group = entryOnMajority();
    expect(group.a.log.commitIndex).toBe(0);
    expect(elect(group, "e", "cde")).toBe(true);
    group.run("abcde", HEARTBEAT_TICKS);
    for (const name of "abcde") expect(group.terms(name)).toEqual([1, 3, 5]);
  });

  test("is committed behind one of the leader's own, and then its rival cannot win", () => {
    const group = entryOnMajority();
    group.run("abc", HEARTBEAT_TICKS);
    expect(group.a.log.commitIndex).toBe(4);
    expect(elect(group, "e", "bcde")).toBe(false);
  });
});

describe("the disk", () => {
  test("holds up a follower's acknowledgement, but not its answer to a heartbeat", () => {
    const group = Group.led();
    group.propose("a");
    group.tick("a", HEARTBEAT_TICKS);
    group.deliver({ to: "b" });
    expect(group.take({ from: "b" })).toMatchObject([{ type: "appendAck", index: 1 }]);
    group.store("b");
    expect(group.take({ from: "b" })).toMatchObject([{ type: "appendAck", index: 2 }]);
  });

  test("holds up the leader's own share of a quorum", () => {
    const group = Group.led();
    group.propose("a");
    group.deliver({ to: "b" });
    group.store("b");
    group.deliver({ from: "b" });
    expect(group.a.log.commitIndex).toBe(1);
    group.store("a");
    expect(group.a.log.commitIndex).toBe(2);
  });

  test("does not vouch for entries that replaced those it was writing", () => {
    const group = Group.led();
    const append = (from, term) => {
      const entries = [{ index: 2, term, kind: 0, data: new Uint8Array() }];
      const previous = { index: 1, term: 1 };
      group.receive([{ from, to: "c", type: "append", term, round: 9, previous, entries, commitIndex: 1 }]);
    };
    append("a", 1);
    group.beginWrite("c");
    append("b", 2);
    group.store("c");
    expect(group.c.log.durableIndex).toBe(1);
    // Nor is its new term stored yet.
    expect(group.take({ from: "c" })).toMatchObject([{ to: "b", index: 0 }]);
    group.store("c");
    expect(group.take({ from: "c" })).toMatchObject([{ to: "b", index: 2 }]);
  });
});

describe("late, repeated and lost messages", () => {
  test("a whole conversation heard again, backwards, changes no log and no leader", () => {
    const group = new Group({ a: [1, 2], b: [1, 1, 1], c: [] });
    const heard = [];
    group.a.campaign("scripted");
    for (let count = 0; count < 3; count++) {
      group.settle("abc", (message) => heard.push(message));
      group.propose("a");
    }
    group.settle();
    for (const message of heard.reverse()) {
      group.receive([message]);
      for (const name of "abc") expect(group.terms(name)).toEqual([1, 2, 3, 3, 3, 3]);
      for (const name of "bc") expect(group.progress("a", name).matchIndex).toBe(6);
    }
  });

  test("a lost append is found out by the next heartbeat", () => {
    const group = Group.led();
    group.propose("a");
    group.take();
    group.run("abc", HEARTBEAT_TICKS);
    expect(group.c.log.commitIndex).toBe(2);
  });

  test("a follower commits nothing past what it knows to match", () => {
    const group = new Group({ a: [1, 2], b: [1, 1, 1], c: [1, 2] });
    const heartbeat = { type: "append", term: 2, round: 1, previous: { index: 1, term: 1 }, entries: [] };
    group.receive([{ from: "a", to: "b", ...heartbeat, commitIndex: 2 }]);
    expect(group.b.log.commitIndex).toBe(1);
    expect(group.sent()).toMatchObject([{ type: "appendAck", index: 1 }]);
  });

  test("a follower whose disk lost acknowledged entries is found out, and counts for nothing", () => {
    const group = Group.led();
    group.propose("a");
    group.settle();
    group.restart("c", 1);
    group.run("abc", HEARTBEAT_TICKS);
    expect([...group.a.leadership.followers.values()]).toMatchObject([
      { lost: false, matchIndex: 2 },
      { lost: true, matchIndex: 0 },
    ]);
    expect(group.terms("c")).toEqual([1]);
  });
});

describe("a read round", () => {
  test("is not confirmed by answers to earlier ones", () => {
    const group = Group.led();
    group.a.leadership.requestRound();
    group.deliver();
    const late = group.take();
    const round = group.a.leadership.requestRound();
    const heartbeats = group.take();
    group.receive(late);
    expect(group.a.leadership.confirmedRound).toBe(round - 1);
    group.receive(heartbeats);
    group.deliver();
    expect(group.a.leadership.confirmedRound).toBe(round);
  });

  test("is not confirmed before the leader has committed in its own term", () => {
    const group = new Group({ a: [1], b: [1], c: [1] });
    elect(group, "a", "abc");
    const round = group.a.leadership.requestRound();
    group.deliver();
    group.deliver();
    expect([group.progress("a", "b").round, group.a.leadership.confirmedRound]).toEqual([round, 0]);
    group.settle();
    expect(group.a.leadership.confirmedRound).toBe(round);
  });
});

describe("flow", () => {
  test("probing skips whole terms", () => {
    const terms = (...runs) => runs.flatMap((term) => Array(50).fill(term));
    const group = new Group({ a: terms(1, 4, 5), b: terms(1, 2, 3, 3), c: terms(1, 4, 5) });
    let refusals = 0;
    group.a.campaign("scripted");
    group.settle("abc", ({ type }) => type !== "appendRefusal" || ++refusals);
    expect(group.terms("b")).toEqual(group.terms("a"));
    expect(refusals).toBeLessThanOrEqual(2);
  });

  test("a follower that is being probed gets entries once, then only heartbeats", () => {
    const group = new Group({ a: [1], b: [1], c: [1] });
    elect(group, "a", "ab");
    group.propose("a");
    group.tick("a", HEARTBEAT_TICKS);
    expect(group.sent({ to: "c" })).toMatchObject([{ entries: [] }]);
  });

  test("proposals of one turn share an append", () => {
    const group = Group.led();
    for (let count = 0; count < 100; count++) group.propose("a");
    expect(group.sent({ to: "b" }).map(({ entries }) => entries.length)).toEqual([100]);
  });

  test("a silent follower is sent a bounded amount, and the rest once it answers", () => {
    const group = Group.led();
    for (let count = 0; count < 20; count++) group.propose("a", APPEND_MAX_BYTES);
    const held = group.take({ to: "c" });
    expect(held).toHaveLength(IN_FLIGHT_MAX_BYTES / APPEND_MAX_BYTES);
    group.settle("ab");
    expect(group.a.log.commitIndex).toBe(21);
    group.receive(held);
    group.settle();
    expect(group.c.log.commitIndex).toBe(21);
  });

  test("a leader takes no more while too much is unapplied", () => {
    const group = Group.led();
    expect([group.propose("a", UNAPPLIED_MAX_BYTES), group.propose("a")]).toEqual([true, false]);
    group.settle();
    group.a.log.takeEntriesToApply(Infinity);
    expect(group.propose("a")).toBe(true);
  });

  test("a follower behind the leader's log waits for a snapshot, then goes on from it", () => {
    const group = Group.led();
    for (let count = 0; count < 3; count++) group.propose("a");
    group.settle("ab");
    group.a.log.takeEntriesToApply(Infinity);
    group.a.log.trim(0, Infinity);
    group.propose("a");
    group.run("abc", 2 * ELECTION_MAX_TICKS);
    expect([group.progress("a", "c").flow, group.c.role]).toEqual(["snapshot", "follower"]);

    expect(group.c.restore(group.a.log.base, group.a.log.committedConfiguration)).toBe(true);
    expect(group.beginWrite("c").restartAfter).toEqual({ index: 4, term: 1 });
    group.settle();
    expect([group.progress("a", "c").flow, group.c.log.commitIndex]).toEqual(["pipeline", 5]);
  });

  test("a snapshot of what the log already holds only commits it", () => {
    const group = new Group({ a: [], b: [1, 1, 1], c: [] });
    for (const index of [2, 1])
      expect(group.b.restore({ index, term: 1 }, group.a.log.committedConfiguration)).toBe(false);
    expect([group.terms("b"), group.b.log.commitIndex]).toEqual([[1, 1, 1], 2]);
  });
});
