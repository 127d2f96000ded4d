import { writeSync } from "node:fs";

/**
 * Writes a line to stderr. `process.stderr` is avoided, because it makes a pipe that the command
 * shares non-blocking. This may block, so send any signal that is due first.
 */
export function writeError(line: string): void {
  try {
    writeSync(2, `${line}\n`);
  } catch {
    // A closed terminal or pipe is no reason to stop guarding.
  }
}
