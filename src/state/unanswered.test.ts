import { expect, test } from "vitest";
import { operation, put, range, span, txn } from "./state.fixture.js";
import { State } from "./state.js";

test("a member that does not answer an entry reads no keys for it, and ends in the same state", () => {
  const deletion = operation("deleteRange", { ...span("a", "b"), prevKv: true });
  const [origin, other] = [true, false].map((answered) => {
    const state = new State();
    state.apply(1, put("a", "1"), answered);
    const { responses } = state.apply(2, txn(range("a"), deletion, put("c", "2")), answered);
    const [read, deleted] = responses.map(({ response }) => response.value);
    return { shown: [read?.kvs.length, deleted.prevKvs.length], kept: [state.digest, ...state.snapshot()] };
  });
  expect([origin.shown, other.shown]).toEqual([
    [1, 1],
    [undefined, 0],
  ]);
  expect(other.kept).toEqual(origin.kept);
});
