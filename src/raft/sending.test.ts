import { expect, test } from "vitest";
import { Group, idOf } from "./raft.fixture.js";

const summary = (outgoing) =>
  outgoing.map(({ to, message }) => [Number(to), message.entries.length, message.commitIndex]);

/** The leader `a` has just committed index 2, and told nobody. */
function justCommitted() {
  const group = Group.led();
  group.propose("a");
  group.deliver();
  for (const name of "abc") group.store(name);
  group.deliver();
  expect(group.a.log.commitIndex).toBe(2);
  return group;
}

test("a commit index alone is held back until all is asked for", () => {
  const { a } = justCommitted();
  expect([a.takeMessages("urgent"), a.leadership.holdsNews]).toEqual([[], true]);
  expect(summary(a.takeMessages("all"))).toEqual([
    [2, 0, 2],
    [3, 0, 2],
  ]);
  expect(a.leadership.holdsNews).toBe(false);
});

test("a follower whose client waits is told at once", () => {
  const { a } = justCommitted();
  a.leadership.awaitedBy(idOf("c"), 2);
  expect(summary(a.takeMessages("urgent"))).toEqual([[3, 0, 2]]);
});

test("entries go out with the leader's own write, and carry the commit index", () => {
  const group = justCommitted();
  group.propose("a");
  group.beginWrite("a");
  group.propose("a");
  group.propose("a");
  expect(summary(group.a.takeMessages("urgent"))[0]).toEqual([2, 1, 2]);
  expect([group.a.takeMessages("urgent"), group.a.leadership.holdsNews]).toEqual([[], true]);
  // The write may hang, and the followers need not wait for that.
  expect(summary(group.a.takeMessages("all"))[0]).toEqual([2, 2, 2]);
});

test.each([
  ["data", (entry) => entry.data.fill(1)],
  ["kind", (entry) => Object.assign(entry, { kind: 0 })],
])("an entry whose %s has changed in the leader's memory is not sent", (_, change) => {
  const group = Group.led();
  group.propose("a");
  change(group.a.log.after(1, Infinity)[0]);
  expect(() => group.sent()).toThrow("a log entry does not change in memory");
});
