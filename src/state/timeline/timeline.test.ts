import { expect, test } from "vitest";
import { StateChunkCodec } from "../../protocol/generated/snapshot_codec.js";
import { Ending, Layout } from "../../protocol/generated/timeline_pb.js";
import { scrubHashOf } from "../consul/consul.fixture.js";
import { differences } from "../records.js";
import { Refusal } from "../refusal.js";
import { grant, load, operation, put, remove } from "../state.fixture.js";
import { State } from "../state.js";
import { ENDED_MAX, ENDED_PER_NAME_MAX } from "./archive.js";
import { EVENTS_PER_KIND_MAX } from "./events.js";
import { NAME_MAX_BYTES, VALUE_MAX_BYTES } from "./tenure.js";

const join = (name, lease, value = "") => put(`${name}/${lease.toString(16)}`, value, { lease });
const at = (timeMs, each) => ({ ...each, timeMs: BigInt(timeMs) });
const event = (kind, id, reason = "") => operation("event", { kind, id, reason });
const tenuresIn = ({ timeline }) => [...timeline.tenuresBefore(Infinity)];

function build(...operations) {
  const state = new State();
  for (const [index, each] of [grant(1n), grant(2n), grant(3n), ...operations].entries())
    state.apply(index + 1, each);
  return state;
}

function holdOnce({ timeline }, name) {
  const lock = { name, layout: Layout.QUEUE };
  timeline.begin(lock, { owner: "1", value: "", token: timeline.sequence });
  timeline.end(timeline.holderOf(lock), Ending.REVOKED);
}

test("a waiter that leaves, or whose lease ends with the holder's, never held", () => {
  const both = operation("expireLeases", { leases: [1n, 2n].map((id) => ({ id, renewedIndex: id })) });
  const state = build(at(10, join("a", 1n)), join("a", 2n), join("a", 3n), remove("a/3"), at(30, both));
  expect(tenuresIn(state)).toMatchObject([{ owner: "1", beganMs: 10, endedMs: 30, ending: Ending.EXPIRED }]);
});

test("a clock that ran ahead makes no length negative, and does not hold later times up", () => {
  const state = build(at(2n ** 64n - 1n, join("a", 1n)), at(20, remove("a/1")), at(30, join("a", 2n)));
  expect(tenuresIn(load(state.snapshot()))).toMatchObject([
    { beganMs: 30 },
    { beganMs: 8.64e15, endedMs: 8.64e15 },
  ]);
});

test("a long value is cut, and a name that is too long is left out", () => {
  const name = "n".repeat(NAME_MAX_BYTES);
  const state = build(join(name, 1n, "v".repeat(5000)), join(`${name}n`, 1n));
  expect(tenuresIn(state)).toMatchObject([{ name, value: "v".repeat(VALUE_MAX_BYTES) }]);
});

test("neither one busy lock nor a lock for each job pushes out a quiet election", () => {
  const state = new State();
  for (let count = 0; count < 3; count++) holdOnce(state, "scheduler");
  for (let count = 0; count < 150; count++) holdOnce(state, "busy");
  for (let job = 0; job < ENDED_MAX; job++) holdOnce(state, `jobs/x${job}f`);
  const twin = load(state.snapshot());
  for (const each of [state, twin]) {
    holdOnce(each, "newcomer");
    const kept = ["scheduler", "busy", "newcomer", "jobs/x103f", "jobs/x104f"].map(
      (name) => each.timeline.tenuresOf(name).length,
    );
    expect([tenuresIn(each).length, kept]).toEqual([ENDED_MAX, [3, ENDED_PER_NAME_MAX, 1, 0, 1]]);
  }
});

test("an event is recorded once, and each kind keeps its newest", () => {
  const elections = Array.from({ length: EVENTS_PER_KIND_MAX + 1 }, (_, n) => event("leader", `term ${n}`));
  const state = build(event("repair", "r", `x${"🙂".repeat(999)}`), event("repair", "r"), ...elections);
  const { events } = state.timeline;
  expect([events.length, events[0].id, events[1].id]).toEqual([EVENTS_PER_KIND_MAX + 1, "r", "term 1"]);
  expect(load(state.snapshot()).timeline.events).toEqual(events);
});

test("a restore is one event however its founders came to agree, and ids begin again after it", () => {
  const states = [[900n], [500n, 900n]].map((revisions) => {
    const state = build(at(1000, join("a", 1n)), event("membership", "configuration 1"));
    for (const revision of revisions) state.beginAt(revision);
    const loaded = load(state.snapshot());
    loaded.apply(9, at(5000, event("membership", "configuration 1")));
    return loaded;
  });
  expect(scrubHashOf(states[0])).toBe(scrubHashOf(states[1]));
  expect(states[1].timeline.events).toMatchObject([
    { kind: "membership" },
    { kind: "restore", atMs: 5000, reason: expect.stringContaining("1970-01-01T00:00:01") },
    { kind: "membership" },
  ]);
});

test("a snapshot with no timeline, as an import is, has its holders from an unknown time", () => {
  const chunk = StateChunkCodec.decode(
    build(at(10, join("a", 2n)), join("a", 1n))
      .snapshot()
      .next().value,
  );
  const state = load([StateChunkCodec.encode({ ...chunk, timeline: [] })]);
  state.apply(9, at(50, remove("a/2")));
  expect(tenuresIn(state)).toMatchObject([
    { owner: "1", beganMs: 50 },
    { owner: "2", beganMs: 0, endedMs: 50 },
  ]);
  const repeated = { ...chunk, timeline: [...chunk.timeline, chunk.timeline.at(-1)] };
  expect(() => load([StateChunkCodec.encode(repeated)])).toThrow("impossible record in its timeline");
});

test.each([
  ["a tenure", ({ timeline }) => Object.assign(timeline.tenuresOf("a")[0], { beganMs: 11 }), 1],
  ["an event", ({ timeline }) => Object.assign(timeline.events[0], { reason: "other" }), 1],
  ["a queue", ({ timeline }) => Object.assign(timeline.queues.next("a"), { owner: "2" }), 0],
])("the scrub sees a change to %s", (_, harm, listed) => {
  const [sound, harmed] = [0, 1].map(() => build(at(10, join("a", 1n)), event("leader", "1")));
  harm(harmed);
  expect(scrubHashOf(harmed)).not.toBe(scrubHashOf(sound));
  const parts = [];
  for (const _ of differences(harmed.freeze(), sound.freeze(), ({ part }) => parts.push(part) > 0));
  expect(parts).toEqual(Array(listed).fill("timeline"));
});

test("the digest takes in the time of an entry that is refused", () => {
  const [sound, skipping] = [build(), build()];
  expect(() => sound.apply(4, at(10, join("a", 9n)))).toThrow(Refusal);
  expect(skipping.digest).not.toBe(sound.digest);
});

test("the stored format does not change", () => {
  const state = build(
    at(10, join("a", 1n, "v")),
    join("a", 2n),
    at(20, remove("a/1")),
    event("leader", "1", "r"),
  );
  const { timeline } = StateChunkCodec.decode(state.snapshot().next().value);
  expect([
    Buffer.from(StateChunkCodec.encode({ timeline })).toString("hex"),
    state.digest,
  ]).toMatchInlineSnapshot(`
    [
      "52060a040804101452141a120a013112066c65616465722a0172300438145215121308021a01612201312a01763002380a40144803520e120c08031a016122013230033814",
      5078286371789471,
    ]
  `);
});
