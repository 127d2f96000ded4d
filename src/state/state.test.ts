import { describe, expect, test } from "vitest";
import { Dice } from "../../sim/random.js";
import {
  RangeRequest_SortOrder as Order,
  RangeRequest_SortTarget as Target,
} from "../protocol/generated/etcd_pb.js";
import { isReadOnly, mayGrow } from "./classify.js";
import { Model, plain } from "./model.fixture.js";
import {
  compact,
  grant,
  load,
  operation,
  outcome,
  put,
  Requests,
  range,
  remove,
  step,
  sweepAll,
  text,
  txn,
} from "./state.fixture.js";
import { State } from "./state.js";

const keysOf = (response) => response.kvs.map((kv) => text(kv.key));

function stateAfter(...operations) {
  const state = new State();
  for (const [index, each] of operations.entries()) state.apply(index + 1, each);
  return state;
}

test.each([1, 2, 3, 4, 5, 6, 7, 8])(
  "answers as a naive model does, through sweeps and restores (seed %i)",
  (seed) => {
    const dice = new Dice(seed);
    const model = new Model();
    const untouched = new State();
    let state = new State();
    const requests = new Requests(dice, () => state);
    const refusals = new Set();
    const agree = (ask) => {
      const answer = plain(outcome(() => ask(state)));
      expect(answer).toEqual(plain(outcome(() => ask(model))));
      if (typeof answer === "string") refusals.add(answer);
    };
    for (let index = 1; index <= 600; index++) {
      const [next, read] = [requests.operation(), requests.range()];
      outcome(() => untouched.apply(index, next));
      agree((store) => (store === model ? model.apply(next) : state.apply(index, next)));
      agree((store) => store.range(read));
      expect(state.leaseKeys(1n).map(text)).toEqual(keysOf({ kvs: model.leaseKeys(1n) }));
      if (dice.chance(0.2)) state.sweep();
      if (!dice.chance(0.05)) continue;
      expect([...state.snapshot()]).toEqual([...untouched.snapshot()]);
      state = load(state.snapshot());
      expect([state.liveBytes, state.historyBytes]).toEqual([untouched.liveBytes, untouched.historyBytes]);
    }
    expect(refusals.size).toBe(5);
  },
);

describe("ranges", () => {
  test("a limit keeps the best of many keys, with ties in key order", () => {
    const dice = new Dice(1);
    const writes = Array.from({ length: 400 }, () =>
      put(`k${dice.integer(100, 299)}`, dice.pick(["x", "y", "z"])),
    );
    const [state, model] = [stateAfter(...writes), new Model()];
    for (const write of writes) model.apply(write);
    for (let round = 0; round < 100; round++) {
      const request = range("k", "l", {
        sortOrder: dice.integer(1, 2),
        sortTarget: dice.integer(0, 4),
        limit: BigInt(dice.integer(1, 20)),
        revision: BigInt(dice.integer(100, 401)),
      });
      expect(plain(state.range(request))).toEqual(plain(model.range(request)));
    }
  });

  test("the election query finds the candidate just ahead, and counts them all", () => {
    const state = stateAfter(put("e/c"), put("e/a"), put("e/d"), put("e/b"), remove("e/d"));
    const ahead = { sortOrder: Order.DESCEND, sortTarget: Target.CREATE, maxCreateRevision: 4n, limit: 1n };
    const response = state.range(range("e/", "e0", ahead));
    expect([keysOf(response), response.more, response.count]).toEqual([["e/a"], true, 3n]);
  });

  test("neither a request's bytes nor a response's are shared with the state", () => {
    const write = put("key", "value");
    const state = stateAfter(write);
    write.value.value.fill(0);
    state.range(range("key")).kvs[0].value.fill(0);
    expect(text(state.range(range("key")).kvs[0].value)).toBe("value");
  });
});

describe("transactions", () => {
  test("a put that keeps the value of a key deleted earlier in the transaction refuses it all", () => {
    const state = stateAfter(put("b", "1"));
    const before = [...state.snapshot()];
    const doomed = txn(remove("a", "\0"), put("b", "", { ignoreValue: true }));
    expect(outcome(() => state.apply(2, doomed))).toBe("key-not-found");
    expect([...state.snapshot()]).toEqual(before);
  });

  test("a step that asks for nothing gets an empty answer", () => {
    const { responses } = new State().apply(1, operation("txn", { success: [{}] }));
    expect(plain(responses)).toEqual([{ response: {} }]);
  });

  test("a write in any branch at any depth counts, and only a put or a grant may grow the state", () => {
    const buried = (each) => txn(range("a"), operation("txn", { failure: [step(each)] }));
    const cases = [buried(range("a")), buried(remove("a")), buried(put("a"))];
    expect(cases.map(({ value }) => isReadOnly(value))).toEqual([true, false, false]);
    const grows = (each) => mayGrow(each, new State());
    expect(cases.map(grows)).toEqual([false, false, true]);
    expect([put("a"), grant(1n), remove("a"), compact(1)].map(grows)).toEqual([true, true, false, false]);
  });
});

describe("leases", () => {
  const verdicts = (kind, ...list) =>
    operation(kind, {
      leases: list.map(([id, renewedIndex, remainingMs]) => ({ id, renewedIndex, remainingMs })),
    });

  test("a verdict from before the last renewal is void", () => {
    const state = stateAfter(grant(1n, 7n), put("a", "", { lease: 1n }));
    expect(state.apply(3, operation("renewLeases", { ids: [9n, 1n] }))).toEqual({
      revision: 2n,
      ttlSeconds: [0, 7],
    });
    expect(state.apply(4, verdicts("expireLeases", [1n, 1n]))).toEqual({ revision: 2n, ids: [] });
    expect(state.apply(5, verdicts("noteRemaining", [1n, 1n, 5n])).ids).toEqual([]);
    expect(state.lease(1n)).toMatchObject({ id: 1n, ttlSeconds: 7, renewedIndex: 3, remainingMs: 0 });
    expect(state.apply(6, verdicts("expireLeases", [1n, 3n]))).toEqual({ revision: 3n, ids: [1n] });
    expect([state.lease(1n), state.liveBytes]).toEqual([undefined, 0]);
  });

  test("a verdict on an earlier lease with the same id is void", () => {
    const state = stateAfter(grant(1n), operation("revokeLease", { id: 1n }), grant(1n));
    expect(state.apply(4, verdicts("expireLeases", [1n, 1n])).ids).toEqual([]);
  });

  test("each lease that ends with keys takes a revision of its own, and ends once", () => {
    const keys = [put("a", "", { lease: 1n }), put("b", "", { lease: 3n }), put("c", "", { lease: 3n })];
    const state = stateAfter(grant(1n), grant(2n), grant(3n), ...keys);
    const expiry = verdicts("expireLeases", [3n, 3n], [2n, 2n], [3n, 3n], [1n, 1n]);
    expect(state.apply(7, expiry)).toEqual({ revision: 6n, ids: [3n, 2n, 1n] });
    expect(keysOf(state.range(range("a", "z", { revision: 5n })))).toEqual(["a"]);
  });

  test("a noted remaining time survives a snapshot, does not void a verdict, and lasts until a renewal", () => {
    const state = load(stateAfter(grant(1n), verdicts("noteRemaining", [1n, 1n, 900n])).snapshot());
    expect([...state.leases()]).toMatchObject([
      { id: 1n, ttlSeconds: 10, renewedIndex: 1, remainingMs: 900 },
    ]);
    expect(state.apply(3, verdicts("noteRemaining", [1n, 1n, 400n])).ids).toEqual([1n]);
    state.apply(4, operation("renewLeases", { ids: [1n] }));
    expect(state.lease(1n).remainingMs).toBe(0);
  });

  test("extreme numbers neither throw nor spoil a snapshot", () => {
    const state = stateAfter(
      grant(1n, 2n ** 63n - 1n),
      grant(2n, -(2n ** 63n)),
      verdicts("noteRemaining", [1n, 1n, 2n ** 64n - 1n]),
    );
    expect([...load(state.snapshot()).leases()]).toEqual([...state.leases()]);
    expect(outcome(() => state.apply(4, grant(0n)))).toBe("lease-not-found");
    expect(outcome(() => state.apply(5, compact(2n ** 63n - 1n)))).toBe("future-revision");
  });
});

describe("history", () => {
  const overwrites = (count) =>
    Array.from({ length: count }, (_, index) => put(`k${index % 50}`, "v".repeat(100)));

  test("revisionKeeping names the lowest revision that leaves no more than was asked", () => {
    const state = stateAfter(...overwrites(3000));
    expect(state.revisionKeeping(state.historyBytes)).toBe(0n);
    const revision = state.revisionKeeping(100_000);
    state.apply(3001, compact(revision - 1n));
    expect(state.historyBytes).toBeGreaterThan(100_000);
    state.apply(3002, compact(revision));
    expect(state.historyBytes).toBeLessThanOrEqual(100_000);
    expect([state.revisionKeeping(100_000), state.revisionKeeping(0)]).toEqual([revision, state.revision]);
    state.apply(3003, compact(state.revision));
    expect(state.historyBytes).toBe(0);
  });

  test("sweeping lets go of compacted changes in slices, and keeps those of the compact revision", () => {
    const state = stateAfter(...overwrites(5120), compact(5121));
    expect(sweepAll(state)).toBe(5);
    expect(() => state.history.log.at(5118)).toThrow("broken invariant");
    expect(state.history.log.at(5119).modRevision).toBe(5121);
    expect([...state.history.replacedSince({ start: "k", end: "l" }, 5000)]).toEqual([]);
    expect(state.apply(5122, put("k0")).header.revision).toBe(5122n);
  });
});
