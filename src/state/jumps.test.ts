import { expect, test } from "vitest";
import { JUMP_MAX, JUMPS_MAX } from "./jumps.js";
import { compact, load, operation, outcome, put, range } from "./state.fixture.js";
import { State } from "./state.js";

const jump = (revision, initialRevision = 0) =>
  operation("jumpRevision", { revision: BigInt(revision), initialRevision: BigInt(initialRevision) });

function after(...operations) {
  const state = new State();
  for (const [at, each] of operations.entries()) state.apply(at + 1, each);
  return state;
}

test("a jump moves the revision and Consul's index forward, and never back or past the limit", () => {
  const state = after(jump(100), put("k"), jump(50), jump(JUMP_MAX + 1n), put("k"));
  expect([state.revision, state.consul.tables.index]).toEqual([102n, 100]);
});

test("the revisions on both sides of a jump can be read, and those within it count as compacted", () => {
  const state = after(put("k", "old"), jump(100), put("k", "new"));
  const read = (revision) => outcome(() => String(state.range(range("k", "", { revision })).kvs[0].value));
  expect([2n, 3n, 99n, 100n, 101n].map(read)).toEqual(["old", "compacted", "compacted", "old", "new"]);
  expect([outcome(() => state.apply(4, compact(99))), read(2n)]).toEqual(["compacted", "old"]);
});

test("only a cluster's first jump may choose consecutive revisions, and then none follows", () => {
  expect(after(jump(1000, 7), put("k"), jump(2000), jump(3000, 9), put("k")).revision).toBe(9n);
  expect(after(jump(1000), jump(2000, 7)).revision).toBe(2000n);
  // As after an upgrade.
  expect(after(put("a"), put("b"), jump(1000, 1), jump(2000)).revision).toBe(3n);
});

test("a snapshot keeps the choice and the jumps, also past a compaction", () => {
  expect(load(after(jump(1000, 1)).snapshot()).apply(2, jump(2000)).revision).toBe(1n);
  const state = after(jump(100), put("k"), jump(200), put("k"), compact(200));
  const loaded = load(state.snapshot());
  expect(loaded.history.jumps).toEqual(state.history.jumps);
  expect([...loaded.snapshot()]).toEqual([...state.snapshot()]);
});

test("only the latest jumps are remembered", () => {
  const { jumps } = after(...Array.from({ length: JUMPS_MAX + 1 }, (_, at) => jump(10 * (at + 1)))).history;
  expect([5, 15].map((revision) => jumps.skippedRevision(revision))).toEqual([false, true]);
});
