import { readdirSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { scratchDirectory } from "../../test/support/scratch.js";
import { openFileDisk } from "./file-disk.js";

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
