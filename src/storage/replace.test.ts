import { expect, test } from "vitest";
import { Log } from "../raft/log.js";
import { EVIDENCE_MAX_BYTES, EVIDENCE_MAX_FILES } from "./evidence.js";
import { REWRITE_RECORD_BYTES } from "./log.js";
import { bytesOf, CONFIGURATION, entriesOf, intercept, Machine } from "./storage.fixture.js";

const VOTE = { term: 1, votedFor: 7n };

/** Nine entries, of which seven are applied and six in the snapshot. */
async function prepared(seed = 1) {
  const machine = new Machine(seed, 100);
  await machine.open();
  for (let index = 1; index <= 9; index++)
    await machine.write({ vote: VOTE, entries: entriesOf(index, index, 1), commitIndex: Math.min(index, 5) });
  await machine.snapshot(6, 1);
  const log = new Log({ index: 0, term: 0 }, CONFIGURATION, entriesOf(1, 9, 1), 7);
  log.takeEntriesToApply(Infinity);
  return { machine, log };
}

async function begun(machine, index) {
  const writer = await machine.begin(index, 1);
  await machine.run(writer.write(bytesOf("good")));
  return writer;
}

test.each([2, 6, 7])("a snapshot at %i replaces one at 6 whole or not at all", async (index) => {
  const outcomes = new Set();
  for (let operations = 0; operations < 30; operations++) {
    const { machine, log } = await prepared(operations);
    const writer = await begun(machine, index);
    const crashAt = machine.disk.operations + operations;
    let replaced = false;
    void writer.replace(log).then((result) => (replaced = result));
    await machine.time.until(() => replaced || machine.disk.operations >= crashAt);
    const { snapshot, chunks, entries, vote } = await machine.afterPowerLoss();
    const isNew = replaced || Buffer.from(chunks[0]).toString() === "good";
    outcomes.add(isNew);
    expect([snapshot.index, chunks]).toEqual(isNew ? [index, [bytesOf("good")]] : [6, [bytesOf("state 6")]]);
    expect([entries, vote]).toEqual([entriesOf(snapshot.index + 1, 9, 1), VOTE]);
  }
  expect(outcomes.size).toBe(2);
});

test("the log is written anew as the disk had it, whatever memory has replaced since", async () => {
  const { machine, log } = await prepared();
  log.merge(entriesOf(8, 8, 2));
  expect(await machine.run((await begun(machine, 3)).replace(log))).toBe(true);
  expect((await machine.afterPowerLoss()).entries).toEqual(entriesOf(4, 9, 1));
});

test("nothing is replaced once memory has dropped the entries", async () => {
  const { machine, log } = await prepared();
  log.trim(0, 4);
  expect(await machine.run((await begun(machine, 3)).replace(log))).toBe(false);
  expect((await machine.afterPowerLoss()).snapshot.index).toBe(6);
});

test("a snapshot of the old state cannot undo a swap", async () => {
  const { machine, log } = await prepared();
  const old = await begun(machine, 7);
  await machine.run((await begun(machine, 3)).replace(log, () => log.rewind(3)));
  await expect(machine.run(old.commit())).rejects.toMatchObject({ kind: "outdated" });
  expect(log.takeEntriesToApply(Infinity)).toEqual(entriesOf(4, 7, 1));
  expect((await machine.afterPowerLoss()).snapshot.index).toBe(3);
});

test("the note lasts, and evidence is bounded", async () => {
  const { machine } = await prepared();
  const { storage } = machine;
  await machine.run(storage.saveNote(bytesOf("note")));
  for (let count = 0; count < EVIDENCE_MAX_FILES; count++)
    await machine.run(storage.keepEvidence("small", [bytesOf("x")]));
  const half = new Uint8Array(EVIDENCE_MAX_BYTES / 2 + 1);
  const path = await machine.run(storage.keepEvidence("big", [half, half, half]));
  expect(path).toBe("/simulated/evidence-00000009-big");
  expect(machine.disk.contents().get("evidence-00000009-big").length).toBe(EVIDENCE_MAX_BYTES);
  expect(machine.names("evidence")).toHaveLength(EVIDENCE_MAX_FILES);
  expect((await machine.afterPowerLoss()).note).toEqual(bytesOf("note"));
});

test("a long log is written anew in bounded records and segments", async () => {
  const machine = new Machine(1, 2 * REWRITE_RECORD_BYTES);
  let largestBytes = 0;
  machine.wrap = (disk) =>
    intercept(disk, (method, _name, proceed, [, bytes]) => {
      if (method === "write") largestBytes = Math.max(largestBytes, bytes.length);
      return proceed();
    });
  await machine.open();
  const padding = REWRITE_RECORD_BYTES / 2;
  const entries = [...entriesOf(1, 4, 1, padding), ...entriesOf(5, 8, 2, padding)];
  for (const entry of entries) await machine.write({ entries: [entry], commitIndex: entry.index - 1 });
  const log = new Log({ index: 0, term: 0 }, CONFIGURATION, entries, 7);
  log.takeEntriesToApply(Infinity);
  expect(await machine.run((await begun(machine, 1)).replace(log))).toBe(true);
  await machine.write({ entries: entriesOf(9, 9, 2) });
  expect(largestBytes).toBeLessThan(REWRITE_RECORD_BYTES + padding);
  const recovered = await machine.afterPowerLoss();
  const brief = ({ index, term, data }) => [index, term, data.length];
  expect(recovered.entries.map(brief)).toEqual([...entries.slice(1), ...entriesOf(9, 9, 2)].map(brief));
  const sizes = machine.names("log").map((name) => machine.disk.contents().get(name).length);
  expect(Math.max(...sizes)).toBeLessThan(3 * REWRITE_RECORD_BYTES);
});
