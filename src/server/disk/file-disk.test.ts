import {
  constants,
  existsSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { scratchDirectory } from "../../../test/support/scratch.js";
import { openFileDisk } from "./file-disk.js";
import { HAS_JOURNALS, ROOM_BYTES } from "./journal-file.js";

const modeOf = (path) => statSync(path).mode & 0o777;

test("creates the directory and its parents, and files, for their owner alone", async () => {
  const parent = join(scratchDirectory(), "a");
  const disk = await openFileDisk(join(parent, "b/"));
  await (await disk.create("file")).close();
  await disk.close();
  expect([parent, disk.path, join(disk.path, "file")].map(modeOf)).toEqual([0o700, 0o700, 0o600]);
});

test("holds the lock until it is closed, also against its own process", async () => {
  const path = scratchDirectory();
  const disk = await openFileDisk(path);
  await expect(openFileDisk(path)).rejects.toMatchObject({
    kind: "locked",
    message: expect.stringContaining(path),
  });
  await disk.close();
  await disk.close();
  await (await openFileDisk(path)).close();
  expect(readdirSync(path).filter((name) => name !== "lock")).toEqual([]);
});

test.each(["file", "file/below"])("refuses the path %s", async (relative) => {
  const path = scratchDirectory();
  writeFileSync(join(path, "file"), "");
  await expect(openFileDisk(join(path, relative))).rejects.toMatchObject({
    kind: "foreign",
    message: expect.stringContaining("is a file. Choose another --data-dir"),
  });
});

test.runIf(HAS_JOURNALS)(
  "a journal syncs as it writes, has zeros ahead, and gives them up when closed",
  async () => {
    const disk = await openFileDisk(scratchDirectory());
    const path = join(disk.path, "journal");
    const file = await disk.create("journal", "journal");
    await file.write(0, Buffer.from("one"));
    await file.write(3, Buffer.from("two"));
    await file.sync();
    expect(readFileSync(path).equals(Buffer.concat([Buffer.from("onetwo")], 3 + ROOM_BYTES))).toBe(true);

    const isJournal = (fd) =>
      existsSync(`/proc/self/fd/${fd}`) && readlinkSync(`/proc/self/fd/${fd}`) === path;
    const info = readFileSync(`/proc/self/fdinfo/${readdirSync("/proc/self/fd").find(isJournal)}`, "utf8");
    expect(Number.parseInt(/flags:\s+(\d+)/.exec(info)[1], 8) & constants.O_DSYNC).toBe(constants.O_DSYNC);

    await file.close();
    expect(readFileSync(path, "utf8")).toBe("onetwo");
    await expect(file.write(6, Buffer.from("three"))).rejects.toThrow();
    await expect(file.sync()).rejects.toThrow();
    await disk.close();
  },
);
