import { InvalidArgumentError, Option } from "commander";
import { parseDuration } from "../base/duration.js";
import { messageOf } from "../base/errors.js";

/** What `endpointsOption` and `jsonOption` give a command's action. */
export interface ClientOptions {
  readonly endpoints: string;
  readonly json?: boolean;
}

export function endpointsOption(): Option {
  return new Option("--endpoints <urls>", "the servers, separated by commas")
    .env("TENURE_ENDPOINTS")
    .default("http://127.0.0.1:2379");
}

export function jsonOption(description = "print JSON"): Option {
  return new Option("--json", description);
}

/** Parses a flag's value to milliseconds. Commander adds the flag's name to a complaint. */
export function durationArgument(text: string): number {
  try {
    return parseDuration(text);
  } catch (error) {
    throw new InvalidArgumentError(messageOf(error));
  }
}

export function nameArgument(text: string): string {
  if (text === "") throw new InvalidArgumentError("It is empty; is a shell variable unset?");
  return text;
}
