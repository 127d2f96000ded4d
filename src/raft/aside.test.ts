import { expect, test } from "vitest";
import { Group } from "./raft.fixture.js";
import { ELECTION_MAX_TICKS } from "./timing.js";

test("a leader that stands aside hands over at once", () => {
  const group = Group.led();
  group.a.standAside(true);
  group.settle();
  expect(group.leaders).toBe("b");
});

test("it passes over a successor that stands aside too", () => {
  const group = Group.led();
  group.a.standAside(true);
  group.b.standAside(true);
  group.run("abc", ELECTION_MAX_TICKS + 1);
  expect(group.leaders).toBe("c");
});

test("it lets another go first, and votes for it", () => {
  const group = new Group({ a: [1], b: [1], c: [1] });
  group.a.standAside(true);
  group.run("ac", ELECTION_MAX_TICKS);
  expect([group.leaders, group.c.term]).toEqual(["c", 2]);
});

test("it is elected if nobody else has the log, only to pass that on", () => {
  const group = new Group({ a: [1, 1], b: [1], c: [1, 1] });
  group.a.standAside(true);
  group.run("ab", 3 * ELECTION_MAX_TICKS);
  expect([group.leaders, group.terms("b")]).toEqual(["b", [1, 1, 2, 3]]);
});
