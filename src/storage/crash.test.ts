import { describe, expect, test } from "vitest";
import { marks } from "../base/coverage.js";
import { journalFile } from "../server/disk/journal-file.js";
import { StorageError } from "./errors.js";
import { intercept } from "./storage.fixture.js";
import { Violation, Workload } from "./workload.fixture.js";

const SEEDS = [1, 2, 3, 4, 5, 6];
const STEPS = 10;
/** About as many operations as a recovery has. */
const RECOVERY_OPERATIONS = 45;

const isCaught = (error) =>
  error instanceof Violation || (error instanceof StorageError && error.kind === "damaged");

/** More crashes, within recovery and soon after it, and then a last look. */
async function aftermath(workload, boundary) {
  const { dice, machine } = workload;
  // Every boundary replays the same seed, and must not meet the same luck after it.
  for (let draw = 0; draw < boundary; draw++) dice.random();
  for (const operations of [boundary % RECOVERY_OPERATIONS, dice.integer(1, 2 * RECOVERY_OPERATIONS)]) {
    await workload.run(2, operations);
    if (dice.chance(0.6)) machine.disk.powerLoss();
  }
  await workload.run(0);
  const stray = machine.names("partial").length + Math.max(0, machine.names("snapshot").length - 1);
  if (stray > 0) throw new Violation(`files were left over: ${machine.names()}`);
}

/** Returns how many boundaries there were. */
async function crashEverywhere(seed, crash, wrap = (disk) => disk) {
  for (let boundary = 0; ; boundary++) {
    const workload = new Workload(seed);
    workload.machine.wrap = wrap;
    const finished = await workload.run(STEPS, boundary);
    workload.machine.disk[crash]();
    await aftermath(workload, boundary).catch((error) => {
      error.message += ` (seed ${seed}, ${crash} after ${boundary} operations)`;
      throw error;
    });
    if (finished) return boundary;
  }
}

describe("a crash after every disk operation loses nothing acknowledged and invents nothing", () => {
  test.each(SEEDS.flatMap((seed) => ["powerLoss", "crash"].map((crash) => [crash, seed])))(
    "%s, seed %i",
    async (crash, seed) => expect(await crashEverywhere(seed, crash)).toBeGreaterThan(60),
  );
});

/** Writes the log as on Linux: zeros ahead, and no sync but the write's own. A crash may undo the cut at a close. */
const withJournals = (syncs) => (disk) => ({
  ...disk,
  async create(name, use) {
    const file = await disk.create(name);
    if (use !== "journal") return file;
    const write = async (bytes, start, length, offset) => {
      await file.write(offset, bytes.subarray(start, start + length));
      if (syncs) await file.sync();
      return { bytesWritten: length };
    };
    return journalFile({ write, truncate: async () => {}, close: file.close }, file);
  },
});

test("nor does one with zeros ahead of the log, provided that each write syncs", async () => {
  expect(await crashEverywhere(1, "powerLoss", withJournals(true))).toBeGreaterThan(60);
  await expect(crashEverywhere(1, "powerLoss", withJournals(false))).rejects.toSatisfy(isCaught);
});

test("after failed writes and syncs, what a restart recovers survives a power loss", async () => {
  const before = new Map(marks);
  for (let seed = 0; seed < 300; seed++) {
    const workload = new Workload(seed);
    const { disk } = workload.machine;
    Object.assign(disk, { writeFailureChance: 0.005, syncFailureChance: 0.03 });
    await workload.run(30).catch((error) => expect(error, `seed ${seed}`).toMatchObject({ kind: "io" }));
    Object.assign(disk, { writeFailureChance: 0, syncFailureChance: 0 });
    await aftermath(workload, RECOVERY_OPERATIONS - 1);
  }
  for (const name of [
    "a sync failed",
    "a snapshot failed",
    "a snapshot was overtaken",
    "the snapshot made the log void",
    "dropped a torn tail",
    "removed a leftover file",
  ]) {
    expect(marks.get(`storage: ${name}`), name).toBeGreaterThan(before.get(`storage: ${name}`) ?? 0);
  }
});

describe("the check fails without", () => {
  /** Drops the syncs for which `matches` holds, given this call and the one before. */
  const dropping = (matches) => (disk) => {
    let previous = "start";
    return intercept(disk, (method, name, proceed, args) => {
      const call = `${method} ${(method === "rename" ? args[1] : name)?.split("-")[0] ?? ""}`.trim();
      const dropped = matches(call, previous);
      previous = call;
      return dropped ? undefined : proceed();
    });
  };
  const directorySyncAfter = (what) => (call, previous) => call === "syncDirectory" && previous === what;

  test.each([
    ["the log's sync", (call) => call === "sync log"],
    ["the vote's sync", (call) => call === "sync vote"],
    ["the sync of a file before it is renamed", (call) => call === "sync partial"],
    ["the directory sync for a new segment", directorySyncAfter("sync log")],
    ["the directory sync for a new snapshot", directorySyncAfter("rename snapshot")],
    ["the directory sync for a new manifest", directorySyncAfter("close partial")],
  ])("%s", async (_, matches) => {
    const search = async () => {
      for (const seed of SEEDS) await crashEverywhere(seed, "powerLoss", dropping(matches));
    };
    await expect(search()).rejects.toSatisfy(isCaught);
  });
});
