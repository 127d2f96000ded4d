import { writeSync } from "node:fs";

/**
 * Says something on stderr. `process.stderr` is avoided, because it makes a pipe that the command
 * shares non-blocking. This may block, so send any signal that is due first.
 */
export function notice(text: string): void {
  try {
    writeSync(2, `tenure: ${text}\n`);
  } catch {
    // A closed terminal or pipe is no reason to stop guarding.
  }
}
