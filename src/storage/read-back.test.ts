import { expect, test } from "vitest";
import { SLICE_BYTES } from "./scrub.js";
import { bytesOf, entriesOf, Machine } from "./storage.fixture.js";

async function opened(segmentBytes = 100) {
  const machine = new Machine(1, segmentBytes);
  await machine.open();
  await machine.write({ vote: { term: 3, votedFor: 7n } });
  return machine;
}

async function readBack(machine, index, term) {
  const read = { chunks: [], entries: [] };
  const reader = {
    chunk: (bytes) => read.chunks.push(new Uint8Array(bytes)),
    snapshotEnded() {},
    entries: async (entries) => void read.entries.push(...entries),
  };
  await machine.run(machine.storage.readBack({ index, term }, reader));
  return read;
}

test("gives the snapshot and the entries up to the position, and none that was replaced", async () => {
  const machine = await opened();
  await machine.write({ entries: entriesOf(1, 6, 1), commitIndex: 3 });
  await machine.snapshot(2, 1);
  await machine.write({ entries: entriesOf(7, 8, 1), commitIndex: 4 });
  await machine.write({ entries: entriesOf(5, 9, 2), commitIndex: 4 });
  expect(await readBack(machine, 7, 2)).toEqual({
    chunks: [bytesOf("state 2")],
    entries: [...entriesOf(3, 4, 1), ...entriesOf(5, 7, 2)],
  });
});

test("gives nothing of a log that a leader's snapshot has made void", async () => {
  const machine = await opened(2 ** 20);
  await machine.write({ entries: entriesOf(1, 9, 1), commitIndex: 2 });
  await machine.snapshot(5, 2);
  expect((await readBack(machine, 5, 2)).entries).toEqual([]);
  await machine.write({ restartAfter: { index: 5, term: 2 }, entries: entriesOf(6, 7, 2), commitIndex: 5 });
  expect((await readBack(machine, 7, 2)).entries).toEqual(entriesOf(6, 7, 2));
});

test("reads records that span slices, or are longer than one", async () => {
  const machine = await opened(2 ** 24);
  const paddings = [10, SLICE_BYTES - 200, 300, 2 * SLICE_BYTES, 10];
  const entries = paddings.flatMap((padding, at) => entriesOf(at + 1, at + 1, 1, padding));
  for (const entry of entries) await machine.write({ entries: [entry], commitIndex: entry.index - 1 });
  const read = await readBack(machine, 5, 1);
  expect(read.entries.map(({ data }, at) => Buffer.compare(data, entries[at].data))).toEqual([0, 0, 0, 0, 0]);
});

test.each(["snapshot", "log"])("refuses a damaged %s", async (prefix) => {
  const machine = await opened(2 ** 20);
  await machine.write({ entries: entriesOf(1, 4, 1), commitIndex: 4 });
  await machine.snapshot(2, 1);
  machine.disk.flipByte(machine.names(prefix)[0], 30);
  await expect(readBack(machine, 4, 1)).rejects.toMatchObject({ kind: "damaged" });
});

test("refuses a log that does not hold the position, and a snapshot that is past it", async () => {
  const machine = await opened();
  await machine.write({ entries: entriesOf(1, 4, 1), commitIndex: 4 });
  await machine.snapshot(2, 1);
  await expect(readBack(machine, 5, 1)).rejects.toMatchObject({ kind: "damaged" });
  await expect(readBack(machine, 4, 2)).rejects.toMatchObject({ kind: "damaged" });
  await expect(readBack(machine, 1, 1)).rejects.toMatchObject({ kind: "outdated" });
});

test("a snapshot that was open before never replaces the files", async () => {
  const machine = await opened();
  await machine.write({ entries: entriesOf(1, 4, 1), commitIndex: 4 });
  const writer = await machine.begin(4, 1);
  await readBack(machine, 4, 1);
  await expect(machine.run(writer.commit())).rejects.toMatchObject({ kind: "outdated" });
  expect(machine.names("snapshot")).toEqual([]);
});
