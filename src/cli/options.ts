import { InvalidArgumentError, Option } from "commander";
import { parseDuration } from "../base/duration.js";
import { messageOf } from "../base/errors.js";
import { type AclTokenFlags, aclTokenOption } from "./acl-token.js";
import type { CredentialFlags } from "./password.js";

/** What `endpointsOption`, `accessOptions` and `jsonOption` give a command's action. */
export interface ClientOptions extends CredentialFlags, AclTokenFlags {
  readonly endpoints: string;
  readonly cacert?: string;
  readonly cert?: string;
  readonly key?: string;
  readonly json?: boolean;
}

export function endpointsOption(): Option {
  return new Option("--endpoints <urls>", "the servers, separated by commas")
    .env("TENURE_ENDPOINTS")
    .default("127.0.0.1:2379");
}

/** TLS and credentials, by etcdctl's names. `accessOf` reads them. */
export function accessOptions(): Option[] {
  return [
    new Option("--cacert <file>", "the CA that signed the servers' certificates").env("TENURE_CACERT"),
    new Option("--cert <file>", "this client's certificate").env("TENURE_CERT"),
    new Option("--key <file>", "the key of that certificate").env("TENURE_KEY"),
    new Option("--user <name>", "log in as NAME, or NAME:PASSWORD").env("TENURE_USER"),
    new Option("--password-file <file>", "holds the password").env("TENURE_PASSWORD_FILE"),
    new Option("--password <text>", "others can see a flag; prefer the variable").env("TENURE_PASSWORD"),
    aclTokenOption(),
  ].map((option) => option.helpGroup("TLS and credentials:"));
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
