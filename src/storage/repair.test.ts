import { describe, expect, test } from "vitest";
import { Log } from "../raft/log.js";
import { SLICE_BYTES } from "./scrub.js";
import { bytesOf, CONFIGURATION, copyOf, entriesOf, intercept, Machine, sealed } from "./storage.fixture.js";

const SNAPSHOT = "snapshot-0000000000000001";
const LOG = "log-0000000000000002";
const VOTE = { term: 2, votedFor: 8n };

describe("at a start, with peers", () => {
  test.each([LOG, SNAPSHOT, "manifest"])("damage to %s is a loss, wherever the power fails", async (name) => {
    const files = (await sealed()).disk.contents();
    files.get(name)[30] ^= 1;
    const lost = [...files].filter(
      ([each]) => /^log|^manifest/.test(each) || (each === SNAPSHOT && name !== LOG),
    );
    for (let operations = 20, opened = false; !opened; operations += 3) {
      const machine = await copyOf(files, operations);
      machine.hasPeers = true;
      const crashAt = machine.disk.operations + operations;
      void machine.boot().then(() => (opened = true));
      await machine.time.until(() => opened || machine.disk.operations >= crashAt);
      const { identity, vote, entries, snapshot } = await machine.afterPowerLoss();
      expect([identity, vote, entries, machine.storage.loss?.term]).toEqual([bytesOf("me"), VOTE, [], 2n]);
      expect(snapshot?.index).toBe(name === LOG ? 1 : undefined);
      const now = machine.disk.contents();
      expect(lost.map(([each]) => now.get(`aside-${each}`))).toEqual(lost.map(([, bytes]) => bytes));
    }
  });

  test("the end of a loss removes what was set aside, and leaves the evidence", async () => {
    const machine = await sealed();
    machine.hasPeers = true;
    machine.disk.flipByte(LOG, 1);
    await machine.open();
    expect(machine.logged).toMatchObject([{ level: "error", file: `/simulated/${LOG}`, offset: 0 }]);
    await machine.run(machine.storage.forgetLoss());
    expect([machine.names("aside"), machine.names("evidence")]).toEqual([[], [`evidence-00000001-${LOG}`]]);
    await machine.afterPowerLoss();
    expect(machine.storage.loss).toBeUndefined();
  });
});

describe("while it is open", () => {
  async function running() {
    const machine = await sealed();
    await machine.open();
    return machine;
  }
  const scrub = (machine) => machine.run(machine.storage.upkeep.scrub());

  test("a scrub finds a changed byte in any file", async () => {
    const machine = await running();
    for (const [name, bytes] of machine.disk.contents()) {
      for (let offset = 0; offset < bytes.length; offset += name.startsWith("vote") ? 2039 : 3) {
        machine.disk.flipByte(name, offset);
        const damage = await scrub(machine);
        expect([damage?.file, damage?.offset <= offset]).toEqual([name, true]);
        machine.disk.flipByte(name, offset);
      }
    }
    expect(await scrub(machine)).toBeUndefined();
  });

  test.each([LOG, SNAPSHOT, "manifest", "identity", "vote"])("a lost %s is written anew", async (name) => {
    const machine = await running();
    const { upkeep } = machine.storage;
    machine.disk.lose(name);
    await machine.run(upkeep.mend(await scrub(machine)));
    if (upkeep.needsSnapshot) {
      const log = new Log({ index: 0, term: 0 }, CONFIGURATION, entriesOf(1, 5, 1), 4);
      log.takeEntriesToApply(1);
      await machine.run((await machine.begin(1, 1)).replace(log));
    }
    expect([upkeep.needsSnapshot, await scrub(machine)]).toEqual([false, undefined]);
    await machine.write({ vote: { term: 3, votedFor: 7n } });
    expect(await machine.afterPowerLoss()).toMatchObject({ entries: entriesOf(2, 5, 1), vote: { term: 3 } });
    expect(machine.mended).toEqual([]);
  });

  test("records are read in slices, wherever those end", async () => {
    const machine = new Machine();
    let largestBytes = 0;
    machine.wrap = (disk) =>
      intercept(disk, (method, _name, proceed, [, length]) => {
        if (method === "read") largestBytes = Math.max(largestBytes, length);
        return proceed();
      });
    await machine.open();
    const paddings = [SLICE_BYTES - 100, SLICE_BYTES - 56, 0, 2 * SLICE_BYTES, 0];
    for (const [at, padding] of paddings.entries())
      await machine.write({ entries: entriesOf(at + 1, at + 1, 1, padding) });
    expect([await scrub(machine), largestBytes]).toEqual([undefined, SLICE_BYTES]);
    machine.disk.flipByte("log-0000000000000001", 4 * SLICE_BYTES - 10);
    expect(await scrub(machine)).toMatchObject({ offset: 2 * SLICE_BYTES + 52 });
  });
});
