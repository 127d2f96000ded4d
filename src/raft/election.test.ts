import { describe, expect, test } from "vitest";
import { Group, idOf } from "./raft.fixture.js";
import { DEFER_TICKS, DISK_STALL_TICKS, ELECTION_MAX_TICKS, HEARTBEAT_TICKS } from "./timing.js";

const fresh = () => new Group({ a: [], b: [], c: [] });
const isPre = (message) => message.ballot === "pre" || message.pre === true;
const request = (from, to, term, ballot = "real", last = { index: 0, term: 0 }) => {
  return { from, to, type: "voteRequest", term, ballot, last };
};

describe("a vote", () => {
  test("is asked for only once the candidate's own is on disk", () => {
    const group = fresh();
    group.a.campaign("scripted");
    group.deliver();
    group.deliver();
    expect(group.a.term).toBe(1);
    group.tick("a", HEARTBEAT_TICKS);
    expect(group.sent()).toEqual([]);
    group.store("a");
    expect(group.sent({ ballot: "real" }).map(({ to }) => to)).toEqual(["b", "c"]);
  });

  test("is granted only once it is on disk, however often it is asked for", () => {
    const group = fresh();
    group.receive([request("a", "b", 1), request("a", "b", 1)]);
    expect(group.sent()).toEqual([]);
    group.store("b");
    group.receive([request("a", "b", 1)]);
    expect(group.sent()).toMatchObject(Array(2).fill({ to: "a", term: 1, granted: true }));
  });

  test("is not announced by the end of an earlier vote's write", () => {
    const group = fresh();
    group.receive([request("a", "b", 1)]);
    group.beginWrite("b");
    group.receive([request("c", "b", 2)]);
    group.store("b");
    expect(group.sent()).toEqual([]);
    group.store("b");
    expect(group.sent()).toMatchObject([{ to: "c", term: 2, granted: true }]);
  });

  test("is cast once a term, also across a restart", () => {
    const group = fresh();
    group.receive([request("a", "b", 1)]);
    group.store("b");
    group.restart("b");
    group.receive([request("c", "b", 1)]);
    expect(group.sent()).toMatchObject([{ to: "c", granted: false }]);
  });

  test.each([
    [{ index: 9, term: 1 }, false],
    [{ index: 2, term: 2 }, false],
    [{ index: 3, term: 2 }, true],
    [{ index: 1, term: 3 }, true],
  ])("from a log that ends at 3 in term 2, for one that ends at %o, is %s", (last, granted) => {
    const group = new Group({ a: [], b: [1, 2, 2], c: [] });
    group.receive([request("a", "b", 4, "pre", last), request("a", "b", 4, "real", last)]);
    group.store("b");
    expect(group.sent()).toMatchObject([{ granted }, { granted }]);
  });

  test("counts once, in its own term, and never if it was a pre-vote", () => {
    const group = new Group({ a: [1], b: [1], c: [1], d: [1], e: [1] });
    group.a.campaign("scripted");
    group.settle("abc", isPre);
    const reply = (from, term, pre = false) => ({
      from,
      to: "a",
      type: "voteReply",
      term,
      pre,
      granted: true,
    });
    group.receive([reply("b", 2), reply("b", 2), reply("c", 1), reply("d", 2, true), reply("g", 2)]);
    expect(group.leaders).toBe("");
    group.receive([reply("e", 2)]);
    expect(group.leaders).toBe("a");
  });

  test("asked for by a stranger changes no term", () => {
    const group = fresh();
    group.receive([request("g", "b", 9)]);
    expect([group.b.term, group.sent()]).toEqual([0, []]);
  });
});

test("a lone voter leads once its vote is on disk", () => {
  const group = new Group({ a: [] });
  group.a.campaign("scripted");
  expect(group.leaders).toBe("");
  group.store("a");
  expect(group.leaders).toBe("a");
});

test("a member that is cut off keeps its term, and unseats nobody when it returns", () => {
  const group = Group.led();
  group.run("abc", 5 * ELECTION_MAX_TICKS, ({ from, to }) => from !== "c" && to !== "c");
  expect(group.c.role).toBe("candidate");
  group.run("abc", HEARTBEAT_TICKS);
  expect([group.leaders, group.a.term, group.c.leader]).toEqual(["a", 1, idOf("a")]);
});

test("a leader steps down when a quorum has been silent for an election timeout", () => {
  const group = Group.led();
  group.run("a", ELECTION_MAX_TICKS - 1);
  expect(group.leaders).toBe("a");
  group.run("a", 1);
  expect(group.leaders).toBe("");
});

test("a leader whose disk hangs steps down, and stands again only once it answers", () => {
  const group = new Group({ a: [] });
  group.run("a", ELECTION_MAX_TICKS);
  group.propose("a");
  group.beginWrite("a");
  group.tick("a", DISK_STALL_TICKS);
  expect(group.leaders).toBe("");
  group.tick("a", 3 * ELECTION_MAX_TICKS);
  expect(group.a.term).toBe(1);
  group.run("a", ELECTION_MAX_TICKS);
  expect(group.leaders).toBe("a");
});

test("a deposed leader learns of it from the answer to its heartbeat", () => {
  const group = Group.led();
  group.run("bc", ELECTION_MAX_TICKS);
  expect(group.leaders).toBe("ab");
  group.run("ac", HEARTBEAT_TICKS);
  expect([group.leaders, group.a.term]).toEqual(["b", 2]);
});

describe("rivals", () => {
  test("that start together need one term and no timer", () => {
    const group = Group.led();
    for (const name of "cb") group[name].campaign("the leader is gone");
    group.settle("bc");
    expect([group.b.role, group.b.term]).toEqual(["leader", 2]);
  });

  test("that split the vote try again well before an election timeout", () => {
    const group = fresh();
    for (const name of "ab") {
      group[name].campaign("scripted");
      group.deliver({ to: "c" });
      group.deliver({ from: "c" });
      group.take();
    }
    group.settle("ab");
    expect([group.leaders, group.a.term, group.b.term]).toEqual(["", 1, 1]);
    group.run("ab", 2 * DEFER_TICKS);
    expect(group.leaders).toHaveLength(1);
  });

  test("are not blocked by one that can send but not hear", () => {
    const group = fresh();
    for (const name of "abc") group[name].campaign("scripted");
    group.run("abc", ELECTION_MAX_TICKS, ({ to }) => to !== "a");
    expect([group.leaders, group.b.term]).toEqual(["b", 1]);
    group.run("abc", 5 * ELECTION_MAX_TICKS, ({ to }) => to !== "a");
    expect([group.leaders, group.b.term]).toEqual(["b", 1]);
  });

  test("are not held off by one whose log is too short to win", () => {
    const group = new Group({ a: [1], b: [1, 1], c: [] });
    for (let term = 2; term <= ELECTION_MAX_TICKS && group.b.role === "follower"; term++) {
      group.receive([request("a", "b", term)]);
      group.tick("b");
    }
    expect(group.b.role).toBe("candidate");
  });
});

describe("a handover", () => {
  test("takes no proposal, waits for the successor's log, and needs no timer", () => {
    const group = Group.led();
    group.propose("a");
    group.a.leadership.handOverTo(idOf("c"));
    expect(group.propose("a")).toBe(false);
    expect(group.sent({ type: "takeOver" })).toEqual([]);
    group.settle();
    expect([group.leaders, group.terms("c")]).toEqual(["c", [1, 1, 2]]);
  });

  test("is repeated if its message is lost", () => {
    const group = Group.led();
    group.a.leadership.handOverTo(idOf("c"));
    expect(group.take({ type: "takeOver" })).toHaveLength(1);
    group.run("abc", HEARTBEAT_TICKS);
    expect(group.leaders).toBe("c");
  });

  test("to a silent member is given up, and a late message from it is void in a later term", () => {
    const group = Group.led();
    group.a.leadership.handOverTo(idOf("c"));
    const late = group.take({ type: "takeOver" });
    group.run("ab", ELECTION_MAX_TICKS);
    expect(group.propose("a")).toBe(true);
    expect(group.a.leadership.bestSuccessor()).toBe(idOf("b"));
    group.a.leadership.handOverTo(idOf("b"));
    group.settle();
    group.receive(late);
    group.settle();
    expect([group.leaders, group.c.term]).toEqual(["b", 2]);
  });

  test("is not undone by a late copy of the successor's request", () => {
    const group = Group.led();
    const heard = [];
    group.a.leadership.handOverTo(idOf("c"));
    group.settle("abc", (message) => heard.push(message));
    group.receive(heard.filter(({ ballot }) => ballot === "handover"));
    expect([group.a.leader, group.b.leader]).toEqual([idOf("c"), idOf("c")]);
  });

  test("goes to no stranger, and is not taken by a member that is stopping", () => {
    const group = Group.led();
    expect(group.a.leadership.handOverTo(idOf("g"))).toBe(false);
    group.c.retire();
    group.a.leadership.handOverTo(idOf("c"));
    group.settle();
    expect([group.leaders, group.c.term]).toEqual(["a", 1]);
  });
});
