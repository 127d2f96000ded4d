import { expect, test } from "vitest";
import { Dice } from "../../../sim/random.js";
import { covers, Model, plain } from "../../state/model.fixture.js";
import { load, outcome, Requests, span } from "../../state/state.fixture.js";
import { Bench, PROGRESS_INTERVAL_MS } from "./watches.fixture.js";

/** Checks one stream's responses against every event that the model has seen. */
class Checker {
  /** Creates that have had no answer yet. */
  asked = [];
  open = new Map();
  progressOwed = 0;
  lapsed = new Set();
  compactions = 0;
  /** The highest revision of any event or progress notice so far. */
  highest = 0n;

  constructor(model) {
    this.model = model;
  }

  check(response) {
    const { watchId, header, created, canceled, compactRevision } = response;
    if (created) {
      const request = this.asked.shift();
      if (!canceled) this.open.set(watchId, { request, next: request.startRevision || header.revision + 1n });
    } else if (canceled) {
      if (compactRevision > 0n) expect(this.open.get(watchId).next).toBeLessThan(compactRevision);
      if (compactRevision > 0n) this.compactions++;
      // A watch that compaction ended still has its cancel answered.
      expect(this.open.delete(watchId) || this.lapsed.delete(watchId)).toBe(true);
      if (compactRevision > 0n) this.lapsed.add(watchId);
    } else if (watchId === -1n) {
      this.progressOwed--;
      expect(header.revision).toBeGreaterThanOrEqual(this.highest);
      for (const watch of this.open.values()) this.advance(watch, header.revision, []);
    } else {
      if (header.revision > this.highest) this.highest = header.revision;
      this.advance(this.open.get(watchId), header.revision, response.events);
    }
  }

  /** The events must be all that the watch has not had, up to the revision. */
  advance(watch, revision, events) {
    const { request } = watch;
    const expected = this.model.events
      .filter(({ kv }) => watch.next <= kv.modRevision && kv.modRevision <= revision)
      .filter(({ type, kv }) => covers(request, kv.key) && !request.filters.includes(type))
      .map((event, index) => {
        // The previous value may be gone only if the revision before the event's is compacted.
        const excused = event.kv.modRevision <= this.model.compacted && !events[index]?.prevKv;
        return request.prevKv && !excused ? event : { ...event, prevKv: undefined };
      });
    expect(plain(events)).toEqual(plain(expected));
    if (revision >= watch.next) watch.next = revision + 1n;
  }
}

test.each([1, 2, 3, 4, 5, 6, 7, 8])(
  "watches are ordered and complete through stalls, compactions and snapshots (seed %i)",
  async (seed) => {
    const dice = new Dice(seed);
    const [bench, model] = [new Bench(), new Model()];
    const requests = new Requests(dice, () => bench.state);
    const streams = [0, 1, 2].map(() => ({ reader: bench.open(), checker: new Checker(model) }));
    const batch = (max) =>
      requests
        .several(max, () => requests.operation())
        .filter((each) => typeof outcome(() => model.apply(each)) !== "string");
    const ask = ({ reader, checker }) => {
      reader.request("progress");
      checker.progressOwed++;
    };
    const actions = [
      ...Array(6).fill(() => bench.apply(...batch(5))),
      ...Array(6).fill(() => bench.turn()),
      ({ reader }) => reader.resume(dice.pick([1, 2, 5, 50])),
      ({ reader }) => reader.resume(dice.integer(1, 20)),
      ({ reader, checker }) =>
        reader.request("cancel", { watchId: dice.pick([-1n, -1n, ...checker.open.keys()]) }),
      ask,
      () => bench.time.advance(dice.pick([100, 1000, PROGRESS_INTERVAL_MS])),
      ...Array(2).fill(({ reader, checker }) => {
        const request = {
          ...requests.span(),
          startRevision: requests.sometimes(0.5, requests.revision(), 0n),
          filters: requests.several(1, () => dice.integer(0, 2)),
          prevKv: dice.chance(0.5),
          progressNotify: dice.chance(0.5),
        };
        if (request.startRevision < 0n) return;
        checker.asked.push(request);
        reader.request("create", request);
      }),
      () => {
        if (!dice.chance(0.3)) return;
        bench.state = load(bench.state.snapshot());
        for (const each of batch(8)) bench.state.apply(1, each);
        bench.state = load(bench.state.snapshot());
        bench.watches.notify();
      },
    ];
    const check = () => {
      for (const { reader, checker } of streams)
        for (const each of reader.responses.splice(0)) checker.check(each);
    };
    for (let round = 0; round < 1500; round++) {
      await dice.pick(actions)(dice.pick(streams));
      check();
    }
    for (const { reader } of streams) reader.resume();
    bench.settle();
    check();
    for (const { checker } of streams) {
      expect([checker.progressOwed, checker.asked]).toEqual([0, []]);
      for (const watch of checker.open.values()) checker.advance(watch, model.revision, []);
    }
    expect(bench.watches.count).toBe(streams.reduce((sum, { checker }) => sum + checker.open.size, 0));
    expect(streams.some(({ checker }) => checker.compactions > 0 && checker.open.size > 0)).toBe(true);
  },
);

test("the checker rejects a gap, a repeat, and a progress notice that overtakes an event", () => {
  const model = new Model();
  const requests = new Requests(new Dice(1), () => model);
  while (model.events.length < 2) outcome(() => model.apply(requests.put()));
  const feed =
    (...responses) =>
    () => {
      const checker = new Checker(model);
      checker.open.set(0n, { request: { ...span("\0", "\0"), filters: [], prevKv: true }, next: 2n });
      for (const each of responses) checker.check(each);
    };
  const [first, second] = model.events.map((event) => ({
    watchId: 0n,
    header: { revision: event.kv.modRevision },
    events: [event],
  }));
  expect(feed(first, second)).not.toThrow();
  expect(feed(second)).toThrow();
  expect(feed(first, first)).toThrow();
  expect(feed(first, { watchId: -1n, header: second.header })).toThrow();
});
