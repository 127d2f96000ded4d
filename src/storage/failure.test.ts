import { describe, expect, test } from "vitest";
import { SEAL_DELAY_MS } from "./sealer.js";
import { bytesOf, entriesOf, intercept, Machine } from "./storage.fixture.js";

/** Holds one entry. Once `failing` is set to a call, such as "sync log", that call fails once. */
async function opened() {
  const machine = new Machine();
  machine.wrap = (disk) =>
    intercept(disk, (method, name, proceed) => {
      if (!machine.failing || !`${method} ${name}`.startsWith(machine.failing)) return proceed();
      machine.failing = undefined;
      throw Object.assign(new Error("EIO: i/o error"), { code: "EIO" });
    });
  await machine.open();
  await machine.write({ entries: entriesOf(1, 1, 1) });
  return machine;
}

const append = (machine) => machine.write({ entries: entriesOf(2, 2, 1) });
const vote = (machine) => machine.write({ vote: { term: 2, votedFor: 7n } });
const snapshot = (machine) => machine.snapshot(1, 1);
const identify = (machine) => machine.run(machine.storage.saveIdentity(bytesOf("me")));

describe("one failure is final, though the disk works again", () => {
  test.each([
    ["sync log", append],
    ["write log", append],
    ["sync vote", vote],
    ["write vote", vote],
    ["sync partial", snapshot],
    ["syncDirectory", snapshot],
    ["sync partial", identify],
    ["rename", identify],
    ["syncDirectory", identify],
  ])("%s (case %#)", async (call, action) => {
    const machine = await opened();
    const writer = await machine.begin(1, 1);
    machine.failing = call;
    const error = await action(machine).catch((thrown) => thrown);
    expect(error).toMatchObject({ kind: "io", message: expect.stringMatching(/\/simulated.*EIO.*Check/) });
    const files = machine.disk.contents();
    for (const later of [append, vote, snapshot, identify]) await expect(later(machine)).rejects.toBe(error);
    await expect(machine.run(writer.commit())).rejects.toBe(error);
    await machine.close();
    expect(machine.disk.contents()).toEqual(files);
    expect([machine.disk.openFiles, machine.time.pending]).toEqual([0, 0]);
  });

  test("a failed sync in a background seal is logged, and fails the next write", async () => {
    const machine = await opened();
    machine.failing = "syncDirectory";
    await machine.time.advance(SEAL_DELAY_MS);
    expect(machine.logged).toMatchObject([{ level: "error" }]);
    await expect(append(machine)).rejects.toMatchObject({ kind: "io" });
  });

  test("a failed sync in the last seal fails the close", async () => {
    const machine = await opened();
    machine.failing = "syncDirectory";
    await expect(machine.close()).rejects.toMatchObject({ kind: "io" });
    expect(machine.disk.openFiles).toBe(0);
  });
});

describe("a full disk", () => {
  const FULL = { kind: "full", message: expect.stringContaining("free some space") };

  test("fails only the snapshot and frees its space, at whichever byte it runs out", async () => {
    let failures = 0;
    for (let room = 0; ; room++) {
      const machine = await opened();
      const used = machine.disk.usedBytes;
      machine.disk.capacityBytes = used + room;
      const error = await snapshot(machine).catch((thrown) => thrown);
      if (error === undefined) break;
      failures++;
      expect(error).toMatchObject(FULL);
      expect([machine.disk.usedBytes, machine.storage.snapshotBytes]).toEqual([used, 0]);
      machine.disk.capacityBytes = Number.POSITIVE_INFINITY;
      await append(machine);
      expect(await machine.afterPowerLoss()).toMatchObject({
        snapshot: undefined,
        entries: entriesOf(1, 2, 1),
      });
    }
    expect(failures).toBeGreaterThan(80);
  });

  test("skips a seal with a warning, and still takes a vote", async () => {
    const machine = await opened();
    machine.disk.capacityBytes = machine.disk.usedBytes;
    await machine.time.advance(SEAL_DELAY_MS);
    expect(machine.logged).toMatchObject([{ level: "warn" }]);
    await vote(machine);
    await machine.close();
  });

  test("is final for the log, and loses nothing once there is room again", async () => {
    const machine = await opened();
    machine.disk.capacityBytes = machine.disk.usedBytes + 10;
    await expect(append(machine)).rejects.toMatchObject(FULL);
    await expect(vote(machine)).rejects.toMatchObject(FULL);
    await expect(machine.open()).rejects.toMatchObject(FULL);
    machine.disk.capacityBytes = Number.POSITIVE_INFINITY;
    expect((await machine.open()).entries).toEqual(entriesOf(1, 1, 1));
  });
});

test("a file that cannot be removed costs a warning, and goes at the next start", async () => {
  const machine = await opened();
  await snapshot(machine);
  await append(machine);
  machine.failing = "remove snapshot";
  await machine.snapshot(2, 1);
  expect([machine.logged.length, machine.names("snapshot").length]).toEqual([1, 2]);
  await machine.open();
  expect(machine.names("snapshot")).toEqual(["snapshot-0000000000000002"]);
});
