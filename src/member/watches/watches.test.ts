import { describe, expect, test, vi } from "vitest";
import { WatchCreateRequest_FilterType as Filter } from "../../protocol/generated/etcd_pb.js";
import { compact, grant, load, operation, put, remove, txn } from "../../state/state.fixture.js";
import { UNREAD_ANSWERS_MAX } from "./answers.js";
import { COMPACTION_GRACE_MS } from "./feed.js";
import { STREAM_WATCHES_MAX } from "./stream.js";
import { Bench, PROGRESS_INTERVAL_MS } from "./watches.fixture.js";

const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));
const revisionsOf = (responses) =>
  responses.flatMap(({ events }) => events.map(({ kv }) => Number(kv.modRevision)));

/** A reader whose one watch has been created. */
function watching(bench, ...request) {
  const reader = bench.open().watch(...request);
  expect(reader.read()).toEqual([`0 at ${bench.state.revision}: created`]);
  return reader;
}

describe("creating and cancelling", () => {
  test("ids are chosen or assigned, and refusals are etcd's", () => {
    const bench = new Bench();
    const reader = bench.open().watch("a", "", { watchId: 1n }).watch("a").watch("a");
    reader.watch("b", "", { watchId: 2n }).watch("b", "b").watch("b", "a").watch("", "\0");
    reader.request("cancel", { watchId: 9n }).request("cancel", { watchId: 2n }).watch("a");
    expect(reader.read()).toEqual([
      "1 at 1: created",
      "0 at 1: created",
      "2 at 1: created",
      "-1 at 1: refused, mvcc: duplicate watch ID provided on the WatchStream",
      "-1 at 1: refused, mvcc: watcher range is empty",
      "-1 at 1: refused, mvcc: watcher range is empty",
      "3 at 1: created",
      "2 at 1: cancelled",
      "4 at 1: created",
    ]);
    expect(bench.watches.count).toBe(4);
  });

  test("a watch starts in the present, the past or the future, but not before the compact revision", () => {
    const bench = new Bench();
    bench.apply(put("a", "1"), remove("a"), put("a", "2"), compact(3));
    const from = (startRevision) => bench.open().watch("a", "", { startRevision, prevKv: true });
    const readers = [0n, 2n, 3n, 6n].map(from);
    bench.apply(put("a", "3"), put("a", "4"));
    expect(readers.map((reader) => reader.read().slice(1))).toEqual([
      ["0 at 6: put a@5 was 2, put a@6 was 3"],
      ["0 at 0: compacted to 3"],
      ["0 at 6: delete a@3, put a@4, put a@5 was 2, put a@6 was 3"],
      ["0 at 6: put a@6 was 3"],
    ]);
  });

  test("a watch from a negative revision is refused", () => {
    expect(new Bench().open().watch("a", "", { startRevision: -1n }).read()).toEqual([
      "-1 at 1: refused, etcdserver: mvcc: required revision has been compacted",
    ]);
  });

  test("the id of a watch that compaction ended is taken until it is cancelled", () => {
    const bench = new Bench();
    bench.apply(put("a"), compact(2));
    const reader = bench.open().watch("a", "", { watchId: 7n, startRevision: 1n });
    reader.watch("a", "", { watchId: 7n }).request("cancel", { watchId: 7n }).watch("a", "", { watchId: 7n });
    expect(reader.read().slice(1)).toEqual([
      "7 at 0: compacted to 2",
      "-1 at 2: refused, mvcc: duplicate watch ID provided on the WatchStream",
      "7 at 2: cancelled",
      "7 at 2: created",
    ]);
  });

  test("closing leaves no watch and no timer, and sends nothing more", () => {
    const bench = new Bench();
    const reader = watching(bench, "a", "", { progressNotify: true });
    bench.apply(put("a"), compact(2));
    bench.watches.close();
    expect([reader.watch("b").read(), bench.open().watch("b").read()]).toEqual([[], []]);
    expect([bench.watches.count, bench.time.pending]).toEqual([0, 0]);
  });

  test("a stalled reader's creates are refused past a bound, and each is still answered in order", () => {
    const bench = new Bench();
    const reader = bench.open().stall();
    times(UNREAD_ANSWERS_MAX + 2, () => reader.watch("a"));
    expect(bench.watches.count).toBe(UNREAD_ANSWERS_MAX);
    expect(reader.resume(10).read()).toHaveLength(10);
    const answers = reader.watch("a").resume().read().slice(-4);
    expect(answers.map((answer) => answer.includes("were unread"))).toEqual([false, true, true, true]);
    expect(reader.watch("a").read()).toEqual([`${UNREAD_ANSWERS_MAX} at 1: created`]);
  });

  test("a stream has a limit on watches", () => {
    const bench = new Bench();
    const reader = bench.open();
    for (let count = 1; count <= STREAM_WATCHES_MAX; count++) {
      reader.watch("a");
      if (count % 1000 === 0) reader.read();
    }
    expect(reader.watch("a").read().at(-1)).toContain(`limit of ${STREAM_WATCHES_MAX} watches`);
    expect(bench.watches.count).toBe(STREAM_WATCHES_MAX);
  });
});

describe("events", () => {
  test("filters drop puts or deletes, and a lease's keys go in one revision, in key order", () => {
    const bench = new Bench();
    const [deletes, puts] = [Filter.NOPUT, Filter.NODELETE].map((filter) =>
      watching(bench, "a", "z", { filters: [filter] }),
    );
    bench.apply(grant(1n), txn(put("c", "", { lease: 1n }), put("b", "", { lease: 1n })));
    bench.apply(operation("revokeLease", { id: 1n }));
    expect([deletes.read(), puts.read()]).toEqual([
      ["0 at 3: delete b@3, delete c@3"],
      ["0 at 3: put c@2, put b@2"],
    ]);
  });

  test("a large revision is one response, or fragments with nothing between them", () => {
    const bench = new Bench();
    const [whole, split] = [false, true].map((fragment) => watching(bench, "k", "l", { fragment }));
    split.room = 1;
    bench.apply(txn(...times(5, (index) => put(`k${index}`, "v".repeat(900_000)))));
    bench.settle();
    split.request("cancel", { watchId: 0n }).resume();
    bench.settle();
    const shapes = ({ responses }) => responses.map(({ events, fragment }) => [events.length, fragment]);
    expect(shapes(whole)).toEqual([[5, false]]);
    expect(shapes(split)).toEqual([
      [2, true],
      [2, true],
      [1, false],
      [0, false],
    ]);
  });

  test("a long history is sent over many turns, while other watches and streams are served", () => {
    const bench = new Bench();
    bench.apply(...times(20_000, () => put("old")));
    const reader = bench.open().watch("old", "", { startRevision: 1n }).watch("new");
    const other = bench.open().watch("new");
    reader.request("progress");
    bench.apply(put("new"));
    times(3, () => bench.turn());
    expect(revisionsOf(reader.responses).length).toBeLessThan(10_000);
    expect([reader, other].map(({ responses }) => revisionsOf(responses).includes(20_002))).toEqual([
      true,
      true,
    ]);
    bench.settle();
    expect(revisionsOf(reader.responses)).toHaveLength(20_001);
    expect(reader.read().at(-1)).toBe("-1 at 20002: progress");
  });

  test("writes cost the same few looks at history whatever other watches there are", () => {
    const bench = new Bench();
    const reader = bench.open();
    times(5000, (index) => reader.watch(`k${index}`).watch(`p${index}/`, `p${index}0`));
    reader.read();
    const looks = vi.spyOn(bench.state.history.log, "at");
    bench.apply(put("k7"), put("p7/x"), put("other"));
    expect(reader.read()).toEqual(["14 at 4: put k7@2", "15 at 4: put p7/x@3"]);
    expect(looks.mock.calls.length).toBeLessThan(30);
  });
});

describe("compaction and snapshots", () => {
  test("a watch that is up to date loses nothing to compactions in the same batch as the writes", () => {
    const bench = new Bench();
    const reader = watching(bench, "a", "", { prevKv: true });
    bench.apply(put("a", "1"), put("a", "2"), compact(3), put("a", "3"), remove("a"), compact(5), put("a"));
    expect(reader.read()).toEqual([
      "0 at 3: put a@2, put a@3 was 1",
      "0 at 5: put a@4 was 2, delete a@5 was 3",
      "0 at 6: put a@6",
    ]);
  });

  test("a stalled watch that missed nothing outlives any compaction", async () => {
    const bench = new Bench();
    const reader = bench.open().stall().watch("a");
    bench.apply(put("b"), put("b"), compact(3));
    bench.settle();
    await bench.advance(2 * COMPACTION_GRACE_MS);
    expect(reader.resume().read()).toEqual(["0 at 1: created"]);
    bench.apply(put("a"));
    expect(reader.read()).toEqual(["0 at 4: put a@4"]);
  });

  test("hundreds of watches on a slow stream take turns, and one behind compaction is told so", async () => {
    const bench = new Bench();
    const reader = bench.open();
    times(300, () => reader.watch("k", "l", { prevKv: true }));
    reader.stall();
    bench.apply(...times(200, () => put("k", "v".repeat(10_000))));
    reader.resume(300);
    bench.settle();
    expect(new Set(reader.responses.map(({ watchId }) => watchId)).size).toBe(300);
    expect(revisionsOf(reader.responses.splice(0).slice(-1))).toEqual([2, 3, 4, 5, 6, 7, 8]);
    bench.apply(compact(150));
    await bench.advance(2 * COMPACTION_GRACE_MS);
    expect(reader.resume().read()).toEqual(times(300, (id) => `${id} at 0: compacted to 150`));
    expect(bench.watches.count).toBe(0);
  });

  test("a state from a snapshot carries watches on, unless it has compacted what they have not seen", () => {
    const bench = new Bench();
    const reader = watching(bench, "a", "z");
    const jump = (...operations) => {
      const leader = load(bench.state.snapshot());
      for (const each of operations) leader.apply(1, each);
      bench.state = load(leader.snapshot());
      bench.watches.notify();
      return reader.read();
    };
    expect(jump(txn(put("c"), put("b")), compact(2))).toEqual(["0 at 2: put c@2, put b@2"]);
    expect(jump(remove("b"), compact(3))).toEqual(["0 at 3: delete b@3"]);
    expect(jump(put("b"), put("b"), compact(5))).toEqual(["0 at 0: compacted to 5"]);
  });
});

describe("progress", () => {
  test("the answer to a progress request does not overtake events that wait to be sent", () => {
    const bench = new Bench();
    const reader = watching(bench, "a").watch("b").stall();
    bench.apply(put("a"), put("b"), put("c"));
    expect(reader.request("progress").request("progress").resume().read()).toEqual([
      "0 at 4: put a@2",
      "1 at 4: put b@3",
      "-1 at 4: progress",
      "-1 at 4: progress",
    ]);
  });

  test("a request is answered with no watch, but not while one has yet to start", () => {
    const bench = new Bench();
    const reader = bench.open();
    expect(reader.request("progress").read()).toEqual(["-1 at 1: progress"]);
    reader.watch("a", "", { startRevision: 3n }).request("progress").request("progress");
    expect(reader.read().slice(1)).toEqual([]);
    bench.apply(put("b"));
    expect(reader.request("progress").read()).toEqual(["-1 at 2: progress"]);
  });

  test("a request is answered while writes keep a slow stream's watches from ever all being idle", () => {
    const bench = new Bench();
    const reader = watching(bench, "a").watch("a").watch("a").stall().request("progress");
    const lines = times(10, () => {
      bench.apply(put("a"));
      return reader.resume(1).read();
    });
    expect(lines.flat().filter((line) => line.endsWith("progress"))).toHaveLength(1);
  });

  test("a periodic notice goes to each watch that asked for it and had no events for a whole interval", async () => {
    const bench = new Bench();
    const notify = { progressNotify: true };
    const reader = bench.open().watch("a", "", notify).watch("b", "", notify).watch("c");
    reader.watch("d", "", { ...notify, startRevision: 9n });
    bench.apply(put("a"));
    reader.read();
    await bench.advance(PROGRESS_INTERVAL_MS);
    expect(reader.read()).toEqual(["1 at 2: progress"]);
    await bench.advance(PROGRESS_INTERVAL_MS);
    expect(reader.read()).toEqual(["0 at 2: progress", "1 at 2: progress"]);
  });
});
