import { fromBinary, toJson } from "@bufbuild/protobuf";
import { expect, test } from "vitest";
import { Dice } from "../../../sim/random.js";
import { DEFAULT_SETTINGS } from "../../member/settings.js";
import { KV, RangeRequest_SortOrder, RangeRequest_SortTarget } from "../../protocol/generated/etcd_pb.js";
import { isReadOnly } from "../../state/classify.js";
import { compact, outcome, put, Requests, range, remove, sweepAll, txn } from "../../state/state.fixture.js";
import { State } from "../../state/state.js";
import { atOnce } from "../../state/steps.js";
import { responseInSteps, responseText } from "./gateway/responses.js";
import { RangeReader } from "./range-reader.js";

const MEMBER = { id: 0n, clusterId: 0n, term: 0, settings: DEFAULT_SETTINGS };
const readingOf = (state) => new RangeReader(MEMBER, state.keys.clone(), {});

/** The response's bytes, and the cost of its dearest step. */
function finish(steps, between = () => {}) {
  for (let dearest = 0; ; between()) {
    const { done, value } = steps.next();
    if (done) return { bytes: Buffer.concat(value), dearest };
    dearest = Math.max(dearest, value);
  }
}

test.each([1, 2, 3])(
  "a read in steps answers as at its start, whatever is applied meanwhile (seed %i)",
  (seed) => {
    const state = new State();
    const requests = new Requests(new Dice(seed), () => state);
    let index = 0;
    const change = () => {
      outcome(() => state.apply(++index, requests.operation()));
      sweepAll(state);
    };
    let overtaken = 0;
    for (let count = 0; count < 1500; count++) {
      change();
      const [ranged, { value: request }] = [requests.range(), requests.txn()];
      const [{ output }, read, steps] = isReadOnly(request)
        ? [
            KV.method.txn,
            () => state.apply(++index, { case: "txn", value: request }),
            readingOf(state).txn(request),
          ]
        : [KV.method.range, () => state.range(ranged), readingOf(state).range(ranged)];
      const { revision } = state;
      const expected = outcome(() => toJson(output, read()));
      expect(outcome(() => toJson(output, fromBinary(output, finish(steps, change).bytes)))).toEqual(
        expected,
      );
      if (state.revision > revision) overtaken++;
    }
    expect(overtaken).toBeGreaterThan(300);
  },
);

test("a large read is sorted, counted and turned into JSON in small steps", () => {
  const [state, dice, count] = [new State(), new Dice(1), 5000];
  const values = Array.from({ length: count }, () => `${dice.integer(0, 99)}`);
  const keyAt = (at) => `k${10_000 + at}`;
  values.forEach((value, at) => void state.apply(at + 1, put(keyAt(at), value)));
  const { revision } = state;
  state.apply(count + 1, put("large", "\xff".repeat(5000)));
  state.apply(count + 2, remove(keyAt(1000), keyAt(3000)));
  for (const at of [0, 1, 31, 999, 1000, 3001, 4999])
    expect(state.count({ start: keyAt(at), end: "l" })).toBe(
      count - at - Math.max(0, 3000 - Math.max(at, 1000)),
    );

  const byValue = { sortTarget: RangeRequest_SortTarget.VALUE, sortOrder: RangeRequest_SortOrder.DESCEND };
  const { value: request } = txn(
    range("k", "l", { revision, ...byValue }),
    txn(range("k", "m", { limit: 3001n })),
  );
  const steps = readingOf(state).txn(request);
  state.apply(count + 3, remove("k", "m"));
  state.apply(count + 4, compact(state.revision));
  sweepAll(state);
  const { bytes, dearest } = finish(steps);
  expect(dearest).toBeLessThan(DEFAULT_SETTINGS.readSliceCost / 4);

  const text = `${atOnce(responseInSteps(KV.method.txn, bytes))}`;
  expect(text).toBe(responseText(KV.method.txn, bytes));
  const [{ response_range: past }, { response_txn: nested }] = JSON.parse(text).responses;
  const order = [...values.keys()].sort(
    (a, b) => Number(values[a] < values[b]) - Number(values[a] > values[b]),
  );
  expect(past.kvs.map(({ key }) => atob(key))).toEqual(order.map(keyAt));
  expect(nested.responses[0].response_range.count).toBe("3001");
});
