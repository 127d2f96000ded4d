import { create } from "@bufbuild/protobuf";
import { expect, test } from "vitest";
import { Dice } from "../../../sim/random.js";
import { CommandSchema } from "../../protocol/generated/command_pb.js";
import { Verb } from "../../protocol/generated/consul_pb.js";
import { operationOf } from "../operation.js";
import { differences } from "../records.js";
import { KEYS, load } from "../state.fixture.js";
import { State } from "../state.js";
import { change, scrubHashOf, sessionId, transaction } from "./consul.fixture.js";
import { inOrder, Model } from "./model.fixture.js";
import { TOMBSTONES_MAX_BYTES } from "./tables.js";
import { spanOfPrefix } from "./tree.js";

const VERBS = [...Object.keys(Verb).filter((name) => /^\D/.test(name)), "LOCK", "LOCK", "LOCK", "SET"];
const joined = (chunks) => Buffer.concat([...chunks]).toString("hex");

test.each([1, 2])(
  "answers as a naive model does, and so does a twin that is loaded anew (seed %i)",
  (seed) => {
    const [dice, model, state] = [new Dice(seed), new Model(), new State()];
    let [twin, made, frozen] = [new State(), 0, undefined];
    const session = () => sessionId(dice.integer(Math.max(0, made - 3), made));
    const step = () => {
      const key = dice.pick(KEYS);
      const index = BigInt(dice.pick([0, 1, model.pairs.get(key)?.modifyIndex ?? 0]));
      const [value, flags] = [dice.pick(["", "\xfe"]), dice.pick([0n, 2n ** 64n - 1n])];
      return { verb: dice.pick(VERBS), key, value, flags, index, session: session() };
    };
    for (let at = 1; at <= 500; at++) {
      const apply = (operation) => [twin, state].map((each) => each.apply(at, operation))[1];
      const kind = dice.integer(0, 11);
      if (kind === 0 || kind === 1) {
        const lockDelayNs = dice.pick([0n, 1n]);
        const options = {
          id: sessionId(++made),
          member: dice.pick([0n, 1n, 2n]),
          deletesKeys: dice.chance(0.5),
        };
        model.create({ ...options, lockDelayNs });
        apply(change("createSession", { ...options, lockDelayNs, lifetimeMs: 9 }));
      } else if (kind === 2) {
        const id = session();
        model.end([id]);
        apply(change("destroySession", id));
      } else if (kind === 3 && model.timers.length > 0) {
        const timer = dice.pick(model.timers);
        const [stale, remainingMs] = [dice.chance(0.2), dice.pick([0, 0, 0, 5])];
        if (!stale && remainingMs === 0) model.runOut(timer);
        const startedAt = BigInt(state.consul.tables.timers.get(timer).startedAt - Number(stale));
        apply(change("verdicts", { verdicts: [{ timer, startedAt, remainingMs }] }));
      } else {
        const steps = Array.from({ length: dice.pick([1, 1, 2, 3]) }, step);
        const { failures, shown } = apply(transaction(...steps));
        const failed = failures.map((failure) => failure.at);
        expect(failed.length > 0 ? { failed } : { shown }).toEqual(model.transact(steps));
      }
      const { index, pairs, timers, delays } = state.consul.tables;
      expect([index, pairs.valuesUnder()]).toEqual([model.index, inOrder(model.pairs)]);
      expect([timers.valuesUnder().map(({ id }) => id), new Map(delays.under())]).toEqual([
        model.timers,
        model.delays,
      ]);
      if (at % 50 > 0) continue;
      expect([twin.digest, twin.liveBytes, scrubHashOf(twin)]).toEqual([
        state.digest,
        state.liveBytes,
        scrubHashOf(state),
      ]);
      if (frozen) expect(joined(frozen.late)).toBe(frozen.early);
      frozen = { early: joined(state.snapshot()), late: state.snapshot() };
      twin = load(state.snapshot());
    }
  },
);

const HISTORY = [
  change("createSession", { id: sessionId(1), lifetimeMs: 9, lockDelayNs: 5n }),
  change("createSession", { id: sessionId(2), lifetimeMs: 9 }),
  transaction({ verb: "LOCK", key: "delayed", session: sessionId(1) }),
  transaction({ verb: "LOCK", key: "held", session: sessionId(2) }, { verb: "SET", key: "gone" }),
  transaction({ verb: "DELETE", key: "gone" }),
  change("renewSession", sessionId(2)),
  change("destroySession", sessionId(1)),
];

function build(operations = HISTORY) {
  const state = new State();
  for (const [at, each] of operations.entries()) state.apply(at + 1, each);
  return state;
}

// Members of different releases compare them.
test("the hashes do not change", () => {
  expect([build().digest, scrubHashOf(build())]).toMatchInlineSnapshot(`
    [
      8449168209785261,
      5461413258491358575n,
    ]
  `);
});

test("the digest remembers any one entry that did nothing", () => {
  const digests = [...HISTORY.keys()].map((at) => build(HISTORY.with(at, transaction())).digest);
  expect(new Set([build().digest, ...digests]).size).toBe(HISTORY.length + 1);
});

test.each([
  ["consul-key", ({ pairs }) => pairs.get("held").lockIndex++],
  ["consul-grave", ({ tombstones }) => tombstones.set("gone", 1)],
  ["consul-session", ({ sessions }) => Object.assign(sessions.get(sessionId(2)), { user: "x" })],
  ["consul-timer", ({ timers }) => timers.get(sessionId(1)).durationMs++],
  ["consul-delay", ({ delays }) => delays.set("delayed", sessionId(3))],
  ["consul-indexes", (tables) => tables.sessionsIndex++],
  [undefined, ({ byOwner }) => byOwner.set(`${sessionId(2)}/held`, "help")],
])("the scrub sees a fault, and the evidence names its part (%s)", (part, spoil) => {
  const state = build();
  spoil(state.consul.tables);
  expect(scrubHashOf(state)).not.toBe(scrubHashOf(build()));
  const parts = [];
  for (const _ of differences(state.freeze(), build().freeze(), (found) => parts.push(found.part) > 0));
  expect(parts).toEqual(part ? [part] : []);
});

test("a verdict that a renewal has overtaken is void", () => {
  const verdict = (startedAt) => change("verdicts", { verdicts: [{ timer: sessionId(2), startedAt }] });
  const lasts = (startedAt) =>
    build([...HISTORY, verdict(startedAt)]).consul.tables.sessions.get(sessionId(2));
  expect([lasts(2n), lasts(6n)].map(Boolean)).toEqual([true, false]);
});

test("the oldest deletions are forgotten, and their index is kept", () => {
  const keys = Array.from({ length: 100 }, (_, n) => `${99 - n}`.padEnd(16_000, "x"));
  const state = build(keys.map((key) => transaction({ verb: "SET", key }, { verb: "DELETE", key })));
  for (const { tombstones, forgottenIndex, index } of [state, load(state.snapshot())].map(
    (each) => each.consul.tables,
  )) {
    expect(tombstones.bytes).toBeLessThanOrEqual(TOMBSTONES_MAX_BYTES);
    const remembered = tombstones.valuesUnder();
    expect([Math.min(...remembered), remembered.length]).toEqual([
      forgottenIndex + 1,
      index - forgottenIndex,
    ]);
  }
});

test("a transaction that would show too much changes nothing", () => {
  const state = build(
    ["a", "b", "c"].map((key) => transaction({ verb: "SET", key, value: "x".repeat(500_000) })),
  );
  const reads = Array(63).fill({ verb: "GET_TREE", key: "" });
  const { failures } = state.apply(9, transaction({ verb: "SET", key: "d" }, ...reads));
  expect(failures).toMatchObject([{ at: 45, fault: "too-large" }]);
  expect(state.consul.tables.pairs.size).toBe(3);
});

test("an entry of a later release is not taken for a known one", () => {
  const later = [{}, { change: { case: "transaction", value: { steps: [{ verb: 12 }] } } }];
  for (const value of later)
    expect(operationOf(create(CommandSchema, { operation: { case: "consul", value } }))).toBeUndefined();
});

test("a prefix's span holds the keys that begin so, and no other", () => {
  for (const prefix of ["", ...KEYS, "a\xff"]) {
    const { start, end } = spanOfPrefix(prefix);
    expect(KEYS.filter((key) => start <= key && key < end)).toEqual(
      KEYS.filter((key) => key.startsWith(prefix)),
    );
  }
});
