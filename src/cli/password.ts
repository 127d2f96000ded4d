import { createInterface } from "node:readline";
import { OptionError } from "../base/errors.js";
import { readPasswordFile } from "../base/password-file.js";
import type { Credentials } from "../protocol/access.js";

export interface CredentialFlags {
  /** NAME, or NAME:PASSWORD as etcdctl takes it. */
  readonly user?: string | undefined;
  readonly password?: string | undefined;
  readonly passwordFile?: string | undefined;
}

/** With no password given, it asks at the terminal. */
export async function credentialsOf(flags: CredentialFlags): Promise<Credentials | undefined> {
  const { user, password, passwordFile } = flags;
  if (!user) {
    if (!password && !passwordFile) return undefined;
    throw new OptionError("a password was given without --user or TENURE_USER");
  }
  if (password) return { user, password };
  if (passwordFile) return { user, password: await readPasswordFile(passwordFile) };
  const colon = user.indexOf(":");
  if (colon >= 0) return { user: user.slice(0, colon), password: user.slice(colon + 1) };
  if (process.stdin.isTTY) return { user, password: await askPassword("Password: ") };
  throw new OptionError("--user needs a password: give --password-file, or set TENURE_PASSWORD");
}

/** Reads a line at the terminal, and does not show it. */
export function askPassword(prompt: string): Promise<string> {
  const lines = createInterface({ input: process.stdin, terminal: true, historySize: 0 });
  process.stderr.write(prompt);
  return new Promise<string>((resolve, reject) => {
    lines.once("line", resolve);
    lines.once("close", () => reject(new OptionError("no password was given")));
  }).finally(() => {
    lines.close();
    process.stderr.write("\n");
  });
}

/** Keeps a password from the programs that this process starts. */
export function dropPasswordVariables(): void {
  const { env } = process;
  if (env.TENURE_PASSWORD !== undefined || env.TENURE_USER?.includes(":")) delete env.TENURE_USER;
  delete env.TENURE_PASSWORD;
}
