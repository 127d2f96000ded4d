// The bounds on writes and watches, which need more nodes or time than a real server's tests should take.
import { expect, test } from "vitest";
import { SimulatedClock, VirtualTime } from "../../../sim/time.js";
import { deferred } from "../../base/deferred.js";
import { approve, PENDING_MAX, register } from "./edits.js";
import { CHANGES_KEPT } from "./journal.js";
import { Records } from "./records.js";
import { Watches } from "./watches.js";
import { QUEUE_MAX, WRITE_MAX_MS, Writer } from "./writer.js";

function registry(write = async () => {}) {
  const time = new VirtualTime();
  const clock = new SimulatedClock(time);
  const records = new Records({ sequence: 0, records: [], changes: [], unreadable: [] });
  const watches = new Watches(clock, records, () => "HEALTHY");
  const writer = new Writer(clock, new AbortController().signal, records, { write }, ({ name }) =>
    watches.recordChanged(name),
  );
  const edit = (name, how) =>
    writer.edit(name, how).then(
      () => "done",
      ({ kind }) => kind,
    );
  const join = (name, state = "NEW") => edit(name, register(name, { address: "", version: "" }, state));
  const crowd = (count, state) =>
    Promise.all(Array.from({ length: count }, (_, index) => join(`n${index}`, state)));
  return { time, records, watches, edit, join, crowd };
}

test("pending registrations are bounded, also when they come at once", async () => {
  const { records, edit, join, crowd } = registry();
  expect((await crowd(PENDING_MAX + 5)).filter((kind) => kind === "too-many")).toHaveLength(5);
  expect(records.size).toBe(PENDING_MAX);
  await edit("n0", approve);
  expect([await join("late"), await join("later")]).toEqual(["done", "too-many"]);
});

test("while the store is silent, a write that was sent is in doubt, and the rest are dropped for good", async () => {
  const verdict = deferred();
  const { time, records, join, crowd } = registry(() => verdict.promise);
  const outcomes = crowd(QUEUE_MAX + 1, "STANDBY");
  expect(await join("overflow")).toBe("unavailable");
  const [sent, ...queued] = await time.settle(outcomes);
  expect([sent, new Set(queued), time.nowMs, records.size]).toEqual([
    "unknown-outcome",
    new Set(["unavailable"]),
    WRITE_MAX_MS,
    0,
  ]);
  verdict.resolve();
  await time.advance(1);
  expect([...records.after()].map(({ name }) => name)).toEqual(["n0"]);
});

test("a watcher that falls behind the kept changes starts afresh, as does one from another registry", async () => {
  const { watches, crowd } = registry();
  const from = (after) => watches.events({ after }, new AbortController().signal);
  const slow = from(0);
  expect((await slow.next()).value).toEqual({ type: "progress", sequence: 0, check: 0 });
  await crowd(CHANGES_KEPT + 1, "STANDBY");
  expect((await from(1).next()).value).toMatchObject({ type: "put", sequence: 2 });
  for (const events of [slow, from(9999)]) {
    const types = [];
    while (types.at(-1) !== "progress") types.push((await events.next()).value.type);
    expect(types).toEqual(["reset", ...Array(CHANGES_KEPT + 1).fill("put"), "progress"]);
  }
});

test("a watcher that does not read is owed one event for a node whose health flaps", async () => {
  const { time, watches, join } = registry();
  const events = watches.events({ after: 0 }, new AbortController().signal);
  await events.next();
  await join("n1");
  for (let flap = 0; flap < 100; flap++) watches.healthChanged("n1");
  for (const type of ["put", "health", "progress"])
    expect((await time.settle(events.next())).value.type).toBe(type);
  expect(time.nowMs).toBe(5000);
});
