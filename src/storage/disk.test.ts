import { describe, expect, onTestFinished, test } from "vitest";
import { SimulatedDisk } from "../../sim/disk.js";
import { Dice } from "../../sim/random.js";
import { scratchDirectory } from "../../test/support/scratch.js";
import { systemClock } from "../base/clock.js";
import { silentLogger } from "../base/logger.js";
import { systemRandom } from "../base/random.js";
import { openFileDisk } from "../server/disk/file-disk.js";
import { bytesOf, CONFIGURATION, entriesOf } from "./storage.fixture.js";
import { Storage } from "./storage.js";

const DISKS = {
  async real() {
    const disk = await openFileDisk(scratchDirectory());
    onTestFinished(() => disk.close());
    return disk;
  },
  simulated: async () => new SimulatedDisk(new Dice(1)).mount(systemClock),
};

async function put(disk, name, text) {
  const file = await disk.create(name);
  await file.write(0, bytesOf(text));
  await file.sync();
  await file.close();
}

async function get(disk, name) {
  const file = await disk.open(name);
  const bytes = await file.read(0, await file.size());
  await file.close();
  return new TextDecoder().decode(bytes);
}

describe.each(Object.entries(DISKS))("the %s disk", (_, makeDisk) => {
  test("lists what was created, renamed and removed", async () => {
    const disk = await makeDisk();
    expect(await disk.list()).toEqual([]);
    for (const name of ["a", "b", "c", "d"]) await put(disk, name, name);
    await disk.rename("a", "b");
    await disk.remove("c");
    await disk.syncDirectory();
    expect((await disk.list()).sort()).toEqual(["b", "d"]);
    expect(await get(disk, "b")).toBe("a");
  });

  test("writes in place and past the end, and reads short only at the end", async () => {
    const file = await (await makeDisk()).create("a");
    await file.write(0, Uint8Array.of(1, 2, 3));
    await file.write(1, Uint8Array.of(0, 9, 0).subarray(1, 2));
    await file.write(5, Uint8Array.of(6));
    await file.write(99, Uint8Array.of());
    expect(await file.size()).toBe(6);
    expect(await file.read(1, 99)).toEqual(Uint8Array.of(9, 3, 0, 0, 6));
    expect(await file.read(99, 1)).toEqual(Uint8Array.of());
    await file.close();
  });

  test("shares no memory with its caller", async () => {
    const file = await (await makeDisk()).create("a");
    const bytes = Uint8Array.of(1);
    await file.write(0, bytes);
    bytes.fill(2);
    (await file.read(0, 1)).fill(3);
    expect(await file.read(0, 1)).toEqual(Uint8Array.of(1));
    await file.close();
  });

  test("keeps an open file usable under its new name", async () => {
    const disk = await makeDisk();
    const file = await disk.create("a");
    await disk.rename("a", "b");
    await file.write(0, bytesOf("late"));
    await file.close();
    expect(await get(disk, "b")).toBe("late");
  });

  test("fails with the system's codes", async () => {
    const disk = await makeDisk();
    const file = await disk.create("a");
    await file.close();
    await expect(file.sync()).rejects.toMatchObject({ code: "EBADF" });
    await expect(disk.create("a")).rejects.toMatchObject({ code: "EEXIST" });
    for (const method of ["open", "remove", "rename"]) {
      await expect(disk[method]("b", "c")).rejects.toMatchObject({ code: "ENOENT" });
    }
  });

  test("carries a Storage over a restart", async () => {
    const chunks = [];
    const options = {
      disk: await makeDisk(),
      clock: systemClock,
      random: systemRandom,
      logger: silentLogger,
    };
    const open = () => Storage.open({ ...options, onSnapshotChunk: (chunk) => chunks.push(chunk) });
    const { storage } = await open();
    const vote = { term: 1, votedFor: 7n };
    await storage.write({ vote, entries: entriesOf(1, 3, 1), commitIndex: 2 });
    const writer = await storage.beginSnapshot({ index: 1, term: 1, configuration: CONFIGURATION });
    await writer.write(bytesOf("state"));
    await writer.commit();
    await storage.close();
    const second = await open();
    await second.storage.close();
    expect(second.recovered).toMatchObject({ vote, entries: entriesOf(2, 3, 1), commitIndex: 2 });
    expect(chunks).toEqual([bytesOf("state")]);
  });
});
