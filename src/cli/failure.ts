import { CommanderError } from "commander";
import { kindOf, OptionError } from "../base/errors.js";
import * as libraryErrors from "../client/errors.js";
import { PipeClosed, printable } from "./output.js";

/** Scripts depend on these, and docs/command.md lists them. From 123 up they are `run`'s and `lock`'s. */
export const EXIT = {
  failed: 1,
  usage: 2,
  absent: 3,
  unsafe: 3,
  lost: 123,
  busy: 124,
  notRun: 125,
  notExecutable: 126,
  notFound: 127,
} as const;

/**
 * Prints an expected error as one message, and sets the exit code. Anything else is a bug, and is
 * thrown on so that its stack is seen. An action only has to throw: main.ts calls this.
 */
export function reportFailure(error: unknown): void {
  if (error instanceof PipeClosed) return;
  if (error instanceof CommanderError) {
    // Commander has printed it already.
    process.exitCode = error.exitCode === 1 ? EXIT.usage : error.exitCode;
    return;
  }
  if (!isExpected(error)) throw error;
  complain(error.message);
  process.exitCode = error instanceof OptionError ? EXIT.usage : EXIT.failed;
}

export function complain(message: string): void {
  console.error("tenure: %s", printable(message, "\n"));
}

export function isExpected(error: unknown): error is Error {
  return kindOf(error) !== undefined || Object.values(libraryErrors).some((type) => error instanceof type);
}
