import { expect, test } from "vitest";
import { SimulatedDisk } from "./disk.js";
import { Dice } from "./random.js";
import { SimulatedClock, VirtualTime } from "./time.js";

const filled = (length, value) => new Uint8Array(length).fill(value);

/** A disk whose file "a" durably holds 100 ones, and has 1436 twos after them in the cache. */
async function dirty(seed) {
  const time = new VirtualTime();
  const clock = new SimulatedClock(time);
  const platter = new SimulatedDisk(new Dice(seed));
  const disk = platter.mount(clock);
  const file = await time.settle(disk.create("a"));
  await time.settle(file.write(0, filled(100, 1)));
  await time.settle(Promise.all([file.sync(), disk.syncDirectory()]));
  await time.settle(file.write(100, filled(1436, 2)));
  return { time, clock, platter, disk, file, read: () => platter.contents().get("a") };
}

async function outcomes(scenario) {
  const seen = new Set();
  for (let seed = 0; seed < 200; seed++) seen.add(await scenario(await dirty(seed)));
  return [...seen].sort();
}

const isWhole = (bytes) => bytes.length === 1536 && bytes.subarray(100).every((byte) => byte === 2);

test("a power loss keeps synced bytes, and loses, tears or reorders the others", async () => {
  const seen = await outcomes(({ platter, read }) => {
    platter.powerLoss();
    const bytes = read();
    expect(bytes.subarray(0, 100)).toEqual(filled(100, 1));
    if (isWhole(bytes)) return "whole";
    if (bytes.length < 1536) return bytes.length === 100 ? "lost" : "short";
    if (bytes.some((byte) => byte > 2)) return "garbage";
    return bytes[100] === 0 && bytes[1535] === 2 ? "reordered" : "zeros";
  });
  expect(seen).toEqual(["garbage", "lost", "reordered", "short", "whole", "zeros"]);
});

test("a seed decides what a power loss leaves", async () => {
  const [first, second] = [await dirty(3), await dirty(3)];
  for (const { platter } of [first, second]) platter.powerLoss();
  expect(first.read()).toEqual(second.read());
});

test("a power loss undoes any of the unsynced name changes, each as a whole", async () => {
  const seen = await outcomes(async ({ time, platter, disk }) => {
    await time.settle(disk.rename("a", "b"));
    await time.settle(disk.create("c"));
    platter.powerLoss();
    return [...platter.contents().keys()].join("");
  });
  expect(seen).toEqual(["a", "ac", "b", "bc"]);
});

test("a sync does not cover what finished after it began", async () => {
  const seen = await outcomes(async ({ time, platter, disk, file, read }) => {
    await time.settle(
      Promise.all([file.write(1536, filled(1, 2)), disk.create("b"), file.sync(), disk.syncDirectory()]),
    );
    platter.powerLoss();
    expect(isWhole(read().subarray(0, 1536))).toBe(true);
    return `${read()[1536] === 2} ${platter.contents().has("b")}`;
  });
  expect(seen).toHaveLength(4);
});

test("a crash keeps the cache, finishes nothing, and may leave part of a write", async () => {
  const seen = await outcomes(async ({ time, platter, file, read }) => {
    let finished = false;
    file.write(1536, filled(100, 3)).then(() => (finished = true));
    platter.crash();
    await time.advance(100);
    expect([finished, isWhole(read().subarray(0, 1536))]).toEqual([false, true]);
    return read().length > 1536;
  });
  expect(seen).toEqual([false, true]);
});

test("after a failed sync, bytes can be readable and yet never be stored by a sync that succeeds", async () => {
  const seen = await outcomes(async ({ time, platter, file, read }) => {
    platter.syncFailureChance = 1;
    await expect(time.settle(file.sync())).rejects.toMatchObject({ code: "EIO" });
    platter.syncFailureChance = 0;
    await time.settle(file.sync());
    const readable = isWhole(read());
    platter.powerLoss();
    return `readable ${readable}, stored ${isWhole(read())}`;
  });
  expect(seen).toContain("readable true, stored false");
});

test("a write fails by chance, or stores what fits on a full disk", async () => {
  const { time, platter, file } = await dirty(1);
  platter.capacityBytes = 1540;
  await expect(time.settle(file.write(1536, filled(9, 3)))).rejects.toMatchObject({ code: "ENOSPC" });
  expect(platter.usedBytes).toBe(1540);
  await time.settle(file.write(0, filled(9, 3)));
  platter.writeFailureChance = 1;
  await expect(time.settle(file.write(0, filled(9, 3)))).rejects.toMatchObject({ code: "EIO" });
});

test.each([
  ["a hung disk", ({ platter }) => platter.hang(), ({ platter }) => platter.resume()],
  ["a paused process", ({ clock }) => clock.pause(), ({ clock }) => clock.resume()],
])("%s finishes nothing until it resumes", async (_, stop, resume) => {
  const world = await dirty(1);
  stop(world);
  const size = world.file.size();
  await expect(world.time.settle(size)).rejects.toThrow("still waiting");
  resume(world);
  expect(await world.time.settle(size)).toBe(1536);
});

test("a sync takes virtual time, up to its setting", async () => {
  const seen = await outcomes(async ({ time, platter, file }) => {
    platter.syncLatencyMs = 3;
    await time.settle(file.sync());
    return time.nowMs;
  });
  expect(seen).toEqual([0, 1, 2, 3]);
});

test("a flipped byte stays flipped over a power loss", async () => {
  const { platter, read } = await dirty(1);
  platter.flipByte("a", 7, 0x10);
  expect(read()[7]).toBe(0x11);
  platter.powerLoss();
  expect(read()[7]).toBe(0x11);
});
