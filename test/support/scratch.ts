import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished } from "vitest";

/** An empty directory, with `remove` to delete it. */
export function makeDirectory() {
  const path = mkdtempSync(join(tmpdir(), "tenure-"));
  return { path, remove: () => rmSync(path, { recursive: true, force: true, maxRetries: 3 }) };
}

/** An empty directory that is deleted when the running test ends. */
export function scratchDirectory() {
  const { path, remove } = makeDirectory();
  onTestFinished(remove);
  return path;
}
