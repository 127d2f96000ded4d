import { mkdtempSync, rmSync } from "node:fs";
import { constants, tmpdir } from "node:os";
import { join } from "node:path";

/** An empty directory, with `remove` to delete it. */
export function makeDirectory(): { path: string; remove(): void } {
  const path = mkdtempSync(join(tmpdir(), "tenure-"));
  return { path, remove: () => rmSync(path, { recursive: true, force: true, maxRetries: 3 }) };
}

/**
 * For a program, not a test: deletes every later directory when the process exits, and makes Ctrl-C an
 * exit, so that the handlers which end its children run as well.
 */
export function cleanUpOnExit(): void {
  const { path, remove } = makeDirectory();
  process.env.TMPDIR = path;
  process.on("exit", remove);
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"] as const) {
    process.on(signal, () => process.exit(128 + constants.signals[signal]));
  }
}
