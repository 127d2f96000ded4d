import { CommanderError } from "commander";
import { OptionError } from "../base/errors.js";

/** Scripts depend on these, and docs/command.md lists them. */
export const EXIT = { failed: 1, usage: 2 } as const;

/**
 * Prints an expected error as one message, and sets the exit code. Anything else is a bug, and is
 * thrown on so that its stack is seen. An action only has to throw: main.ts calls this.
 */
export function reportFailure(error: unknown): void {
  if (error instanceof CommanderError) {
    // Commander has printed it already.
    process.exitCode = error.exitCode === 0 ? 0 : EXIT.usage;
    return;
  }
  if (!isExpected(error)) throw error;
  process.stderr.write(`tenure: ${error.message}\n`);
  process.exitCode = error instanceof OptionError ? EXIT.usage : EXIT.failed;
}

function isExpected(error: unknown): error is Error {
  if (error instanceof OptionError) return true;
  return error instanceof Error && "kind" in error && typeof error.kind === "string";
}
