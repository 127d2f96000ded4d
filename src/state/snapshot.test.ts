import { create, fromBinary, toBinary } from "@bufbuild/protobuf";
import { expect, test } from "vitest";
import { Dice } from "../../sim/random.js";
import { StateChunkSchema } from "../protocol/generated/snapshot_pb.js";
import { MalformedSnapshotError } from "./loader.js";
import {
  bytes,
  compact,
  grant,
  load,
  operation,
  outcome,
  put,
  range,
  remove,
  sweepAll,
} from "./state.fixture.js";
import { State } from "./state.js";

const hex = (chunks) => [...chunks].map((chunk) => Buffer.from(chunk).toString("hex"));
const chunkOf = (fields) => toBinary(StateChunkSchema, create(StateChunkSchema, fields));

/** Enough keys for deep trees and several chunks. */
function churn(dice, states, count) {
  for (let index = 1; index <= count; index++) {
    const [key, lease] = [dice.integer(1000, 3999), BigInt(dice.integer(1, 50))];
    let next = put(`k${key}`, "v".repeat(dice.integer(0, 300)), { lease: dice.pick([0n, lease]) });
    if (dice.chance(0.02)) next = remove(`k${key}`, `k${key + 40}`);
    if (dice.chance(0.03)) next = dice.chance(0.9) ? grant(lease) : operation("revokeLease", { id: lease });
    if (dice.chance(0.01)) next = operation("advertise", { member: lease, clientUrls: [`http://m${key}`] });
    for (const state of states) outcome(() => state.apply(index, next));
  }
}

test("a snapshot shows the moment it was taken, whatever is applied and swept while it is read", () => {
  const dice = new Dice(1);
  const [state, twin] = [new State(), new State()];
  churn(dice, [state, twin], 9000);
  for (const each of [state, twin]) each.apply(1, compact(4000));
  sweepAll(twin);
  const chunks = [];
  const snapshot = state.snapshot();
  for (let next = { done: false }; !next.done; ) {
    churn(dice, [state], 1000);
    state.apply(1, compact(state.revision));
    sweepAll(state);
    next = snapshot.next();
    if (next.value) chunks.push(next.value);
  }
  expect(chunks.length).toBeGreaterThan(2);
  expect(Math.max(...chunks.map((chunk) => chunk.length))).toBeLessThan(257 * 1024);
  expect(hex(chunks).join() === hex(twin.snapshot()).join()).toBe(true);

  const restored = load(chunks);
  churn(dice, [restored, twin], 2000);
  expect(hex(restored.snapshot()).join() === hex(twin.snapshot()).join()).toBe(true);
  const past = range("k2", "k21", { revision: 4000n });
  expect(restored.range(past)).toEqual(twin.range(past));
});

test("the stored format does not change", () => {
  const state = new State();
  const advertise = operation("advertise", { member: 9n, clientUrls: ["u"] });
  const operations = [
    grant(7n),
    put("a", "1", { lease: 7n }),
    put("b", "2"),
    remove("a"),
    compact(3),
    advertise,
  ];
  for (const [index, each] of operations.entries()) state.apply(index + 1, each);
  expect(hex(state.snapshot())).toMatchInlineSnapshot(`
    [
      "120d0804100319e32bc7af78c60b801a0c09090000000000000012017522060807100a18012a0e0a01611002180220012a01313007320c0a01621003180320012a013232050a016118043801",
    ]
  `);
  expect([9n, 8n].map((member) => load(state.snapshot()).clientUrls(member))).toEqual([["u"], []]);
});

test("no chunks make an empty state", () => {
  expect(hex(load([]).snapshot())).toEqual(hex(new State().snapshot()));
  expect(load([]).revision).toBe(1n);
});

test("revisions may be as large as the time in microseconds", () => {
  const revision = 2_000_000_000_000_001n;
  const keys = [{ key: bytes("a"), createRevision: 2n, modRevision: 2n, version: 1n }];
  const state = load([chunkOf({ revisions: { revision, compactRevision: revision }, keys, last: true })]);
  expect(state.apply(1, put("a")).header.revision).toBe(revision + 1n);
  expect(load(state.snapshot()).range(range("a", "", { revision })).kvs[0].modRevision).toBe(2n);
  expect(state.revisionKeeping(0)).toBe(revision + 1n);
});

const revisions = { revision: 9n, compactRevision: 5n };
const whole = (fields) => chunkOf({ revisions, last: true, ...fields });
const record = (modRevision) => ({ key: bytes("a"), modRevision, version: 1n });

test.each([
  ["cannot be decoded", [Uint8Array.of(0xff)]],
  ["has unknown fields", [Uint8Array.of(...whole(), 0x78, 1)]],
  ["misplaces the revisions", [new Uint8Array()]],
  ["is missing", [chunkOf({ revisions })]],
  ["is numbered 2", [chunkOf({ revisions }), chunkOf({ sequence: 2, last: true })]],
  ["follows the last one", [whole(), chunkOf({ sequence: 1, last: true })]],
  ["has 10 where -1 to 9", [whole({ revisions: { revision: 9n, compactRevision: 10n } })]],
  ["has 6 where 7 to 9", [whole({ changes: [record(7n), record(6n)] })]],
  ["has 5 where 1 to 4", [whole({ keys: [record(5n)] })]],
  ["deleted or repeated", [whole({ keys: [record(2n), record(3n)] })]],
  ["0 or repeated", [whole({ leases: [{ id: 1n }, { id: 1n }] })]],
])("a bad snapshot is refused: %s", (fault, chunks) => {
  expect(() => load(chunks)).toThrow(MalformedSnapshotError);
  expect(() => load(chunks)).toThrow(fault);
});

test("a damaged chunk is refused with the typed error, or loads as a state that works", () => {
  const dice = new Dice(2);
  const state = new State();
  for (const each of [grant(1n), put("a", "1", { lease: 1n }), put("b"), put("a"), remove("b"), compact(3)])
    state.apply(1, each);
  const [good] = state.snapshot();
  let refused = 0;
  for (let round = 0; round < 1000; round++) {
    const chunk = good.with(dice.integer(0, good.length - 1), dice.integer(0, 255));
    try {
      const loaded = load([chunk]);
      outcome(() => loaded.apply(9, operation("revokeLease", { id: 1n })));
      expect(fromBinary(StateChunkSchema, loaded.snapshot().next().value).last).toBe(true);
    } catch (error) {
      expect(error).toBeInstanceOf(MalformedSnapshotError);
      refused++;
    }
  }
  expect(refused).toBeGreaterThan(0);
});
