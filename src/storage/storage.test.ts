import { describe, expect, test } from "vitest";
import { SEAL_DELAY_MS } from "./sealer.js";
import { bytesOf, CONFIGURATION, entriesOf, intercept, Machine } from "./storage.fixture.js";

/** With segments of one byte, every write begins a segment. */
async function opened(segmentBytes = undefined) {
  const machine = new Machine(1, segmentBytes);
  machine.calls = [];
  machine.wrap = (disk) =>
    intercept(disk, (method, name, proceed) => {
      machine.calls.push(`${method} ${name?.split("-")[0] ?? ""}`.trim());
      return proceed();
    });
  await machine.open();
  machine.calls = [];
  return machine;
}

describe("the log and the vote", () => {
  test("a new directory is empty, also when it is opened again", async () => {
    const machine = new Machine();
    const empty = { vote: { term: 0, votedFor: 0n }, entries: [], commitIndex: 0, chunks: [] };
    expect(await machine.open()).toEqual(empty);
    expect(await machine.afterPowerLoss()).toEqual(empty);
  });

  test("all that was acknowledged comes back, at the limits of each field", async () => {
    const machine = await opened();
    const [index, term] = [2 ** 53 - 3, 2 ** 53 - 1];
    const vote = { term, votedFor: 2n ** 64n - 1n };
    const entries = [{ index: index + 1, term, kind: 255, data: new Uint8Array(0) }];
    const chunks = [bytesOf("one"), new Uint8Array(0), bytesOf("three")];
    await machine.run(machine.storage.saveIdentity(bytesOf("first")));
    await machine.run(machine.storage.saveIdentity(bytesOf("second")));
    await machine.snapshot(index, term, chunks);
    await machine.write({ vote, restartAfter: { index, term }, entries, commitIndex: index + 1 });
    expect(await machine.afterPowerLoss()).toEqual({
      identity: bytesOf("second"),
      vote,
      snapshot: { index, term, configuration: CONFIGURATION },
      chunks,
      entries,
      commitIndex: index + 1,
    });
  });

  test("a write costs one append and one sync, a vote the same in each file, and a commit index nothing", async () => {
    const machine = await opened();
    await machine.write({ entries: entriesOf(1, 100, 1) });
    await machine.write({ commitIndex: 100 });
    await machine.write({ vote: { term: 2, votedFor: 7n } });
    expect(machine.calls).toEqual([
      "write log",
      "sync log",
      "write vote",
      "write vote",
      "sync vote",
      "sync vote",
    ]);
  });

  test("entries replace a suffix that spans segments", async () => {
    const machine = await opened(1);
    for (const first of [1, 4, 7]) await machine.write({ entries: entriesOf(first, first + 2, 1) });
    await machine.write({ entries: entriesOf(3, 4, 2) });
    expect((await machine.afterPowerLoss()).entries).toEqual([...entriesOf(1, 2, 1), ...entriesOf(3, 4, 2)]);
  });

  test("a commit index past the log does not cover entries that come later", async () => {
    const machine = await opened();
    await machine.write({ entries: entriesOf(1, 2, 1), commitIndex: 9 });
    await machine.write({ entries: entriesOf(3, 5, 1) });
    expect((await machine.afterPowerLoss()).commitIndex).toBe(2);
  });

  test("a commit index alone is stored by the next seal", async () => {
    const machine = await opened();
    await machine.write({ entries: entriesOf(1, 2, 1) });
    await machine.write({ commitIndex: 2 });
    await machine.time.advance(SEAL_DELAY_MS);
    expect(machine.time.pending).toBe(0);
    expect((await machine.afterPowerLoss()).commitIndex).toBe(2);
  });

  test("a loop of restarts does not pile up files", async () => {
    const machine = await opened();
    await machine.write({ entries: entriesOf(1, 2, 1) });
    for (let round = 0; round < 10; round++) await machine.open();
    expect(machine.names("log")).toHaveLength(2);
    expect((await machine.open()).entries).toEqual(entriesOf(1, 2, 1));
  });

  test.each([
    ["leaves a gap", { entries: entriesOf(2, 2, 1) }],
    ["skips an index", { entries: [...entriesOf(1, 1, 1), ...entriesOf(3, 3, 1)] }],
    ["restarts the log where no snapshot is", { restartAfter: { index: 5, term: 1 } }],
  ])("a write that %s is a bug, and is not stored", async (_, write) => {
    const machine = await opened();
    await expect(machine.write(write)).rejects.toThrow("broken invariant");
    expect(machine.calls).toEqual([]);
  });
});

describe("snapshots", () => {
  test("a commit removes the older snapshot and the segments that it wholly covers", async () => {
    const machine = await opened(1);
    for (const first of [1, 4, 7]) await machine.write({ entries: entriesOf(first, first + 2, 1) });
    await machine.snapshot(2, 1);
    expect(machine.names("log")).toHaveLength(3);
    await machine.snapshot(6, 1);
    expect(machine.names()).toEqual([
      "identity",
      "log-0000000000000004",
      "manifest",
      "snapshot-0000000000000006",
      "vote",
      "vote-twin",
    ]);
    expect((await machine.afterPowerLoss()).entries).toEqual(entriesOf(7, 9, 1));
  });

  test.each([
    ["is ahead of the log", 20],
    ["conflicts with the log", 5],
    ["conflicts with the last entry of a removed segment", 3],
  ])("a snapshot that %s makes it void, with no restart written", async (_, index) => {
    const machine = await opened(1);
    for (const first of [1, 4, 7]) await machine.write({ entries: entriesOf(first, first + 2, 1) });
    await machine.snapshot(index, 2);
    await machine.write({ entries: entriesOf(10, 11, 1) });
    expect(await machine.afterPowerLoss()).toMatchObject({ entries: [], commitIndex: index });
    expect(machine.names("log")).toHaveLength(1);
    await machine.write({ entries: entriesOf(index + 1, index + 1, 2) });
    expect((await machine.afterPowerLoss()).entries).toEqual(entriesOf(index + 1, index + 1, 2));
  });

  test("a log that catches up with the snapshot counts again", async () => {
    const machine = await opened(1);
    for (const first of [1, 4]) await machine.write({ entries: entriesOf(first, first + 2, 1) });
    await machine.snapshot(5, 2);
    await machine.write({ entries: entriesOf(2, 3, 2) });
    await machine.write({ entries: entriesOf(4, 7, 2) });
    expect((await machine.afterPowerLoss()).entries).toEqual(entriesOf(6, 7, 2));
  });

  test("entries that were overwritten from below the snapshot do not come back", async () => {
    const machine = await opened(1);
    await machine.write({ entries: entriesOf(1, 9, 1) });
    await machine.write({ entries: entriesOf(3, 4, 2) });
    await machine.write({ entries: entriesOf(5, 5, 2) });
    await machine.snapshot(5, 2);
    expect(machine.names("log")).toHaveLength(1);
    expect((await machine.afterPowerLoss()).entries).toEqual([]);
  });

  test.each([
    [5, 9],
    [9, 5],
    [9, 9],
  ])("the higher index wins when %i and %i commit in that order", async (first, second) => {
    const machine = await opened();
    const writers = [await machine.begin(first, 1), await machine.begin(second, 1)];
    await machine.run(Promise.all(writers.map((writer) => writer.commit())));
    expect([...machine.names("snapshot"), ...machine.names("partial")]).toEqual([
      "snapshot-0000000000000009",
    ]);
    expect((await machine.afterPowerLoss()).snapshot.index).toBe(9);
  });

  test("a big snapshot syncs as it goes", async () => {
    const machine = await opened();
    const writer = await machine.begin(1, 1);
    for (let count = 0; count < 9; count++) await machine.run(writer.write(new Uint8Array(2 ** 20)));
    expect(machine.calls.filter((call) => call === "sync partial")).toHaveLength(2);
  });

  test("an abort removes the file, also while a chunk is in flight", async () => {
    const machine = await opened();
    const writer = await machine.begin(1, 1);
    await machine.run(Promise.all([writer.write(bytesOf("a")), writer.abort(), writer.abort()]));
    expect(machine.names("partial")).toEqual([]);
    await expect(machine.run(writer.commit())).rejects.toMatchObject({ kind: "closed" });
  });

  test("what a killed snapshot left is removed at the next start, and its name is not used again", async () => {
    const machine = await opened();
    await machine.begin(1, 1);
    const left = machine.names("partial");
    await machine.open();
    await machine.begin(1, 1);
    expect(left).toHaveLength(1);
    expect(machine.names("partial")).toHaveLength(1);
    expect(machine.names("partial")).not.toEqual(left);
  });

  test("the sizes that decide when to snapshot follow the files, also over a restart", async () => {
    const machine = await opened();
    const sizes = () => [machine.storage.snapshotBytes, machine.storage.logBytesSinceSnapshot];
    await machine.write({ entries: entriesOf(1, 1, 1, 944) });
    expect(sizes()).toEqual([0, 1000]);
    const writer = await machine.begin(1, 1);
    await machine.write({ entries: entriesOf(2, 2, 1, 444) });
    await machine.run(writer.commit());
    const expected = [machine.disk.contents().get("snapshot-0000000000000001").length, 500];
    expect(sizes()).toEqual(expected);
    await machine.open();
    expect(sizes()).toEqual(expected);
  });
});

describe("closing", () => {
  test("waits for a write and a commit, aborts an open snapshot, and leaves no timer or file open", async () => {
    const machine = await opened();
    await machine.write({ entries: entriesOf(1, 1, 1) });
    const [committing] = [await machine.begin(1, 1), await machine.begin(2, 1)];
    const inFlight = [
      machine.storage.write({ entries: entriesOf(2, 2, 1), commitIndex: 1 }),
      committing.commit(),
    ];
    await machine.close();
    expect([machine.time.pending, machine.disk.openFiles, machine.names("partial")]).toEqual([0, 0, []]);
    await Promise.all(inFlight);
    await expect(machine.write({})).rejects.toMatchObject({ kind: "closed" });
    await machine.close();
    expect(await machine.afterPowerLoss()).toMatchObject({
      snapshot: { index: 1 },
      entries: entriesOf(2, 2, 1),
    });
  });
});
