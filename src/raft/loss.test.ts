import { expect, test } from "vitest";
import { Group } from "./raft.fixture.js";
import { ELECTION_MAX_TICKS, HEARTBEAT_TICKS } from "./timing.js";

test("the leader succeeds itself for a member that lost its log, which is then whole again", () => {
  const group = Group.led();
  group.damage("b");
  group.run("abc", HEARTBEAT_TICKS);
  expect([group.leaders, group.terms("b"), group.b.incomplete]).toEqual(["a", [1, 2], false]);
  expect(group.progress("a", "b").lost).toBe(false);
});

test("it neither votes nor stands meanwhile, even after another crash", () => {
  const group = new Group({ a: [1], b: [1], c: [] });
  group.damage("b");
  group.restart("b");
  group.run("bc", 5 * ELECTION_MAX_TICKS);
  expect([group.leaders, group.b.term, group.c.term]).toEqual(["", 1, 1]);
});

// The others have moved on, and have committed an entry with its help.
test("a stale leader cannot make it whole", () => {
  const group = Group.led();
  group.run("bc", 2 * ELECTION_MAX_TICKS);
  expect(group.terms("c")).toEqual([1, 2]);
  group.damage("c");
  group.run("ac", 5 * ELECTION_MAX_TICKS);
  expect([group.a.role === "leader", group.terms("c"), group.c.incomplete]).toEqual([false, [], true]);
});

test("an acknowledgement from before the loss may still commit, and that entry lasts", () => {
  const group = Group.led();
  group.propose("a");
  group.store("a");
  group.deliver({ to: "b" });
  group.store("b");
  const late = group.take().filter(({ from }) => from === "b");
  group.damage("b");
  group.run("bc", 3 * ELECTION_MAX_TICKS);
  group.receive(late);
  expect([group.leaders, group.a.log.commitIndex]).toEqual(["a", 2]);
  group.run("abc", 3 * ELECTION_MAX_TICKS);
  expect([group.terms("b").slice(0, 2), group.b.incomplete]).toEqual([[1, 1], false]);
});
