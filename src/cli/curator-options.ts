// What `curator`, `agent` and `node` share. None of these flags concerns the store.
import { readFileSync } from "node:fs";
import { Option } from "commander";
import { messageOf, OptionError } from "../base/errors.js";
import type { Logger } from "../base/logger.js";

export const CURATOR_URL = "http://127.0.0.1:7400";

type TokenKind = "operator" | "join";

export interface CuratorFlags {
  readonly curator: string;
  readonly curatorCacert?: string;
  readonly operatorTokenFile?: string;
  readonly joinTokenFile?: string;
}

export function curatorOption(): Option {
  return new Option("--curator <urls>", "the curator's copies, separated by commas")
    .env("TENURE_CURATOR")
    .default(CURATOR_URL);
}

export function authorityOption(): Option {
  return new Option("--curator-cacert <file>", "the CA that signed the curator's certificates").env(
    "TENURE_CURATOR_CACERT",
  );
}

function variableOf(kind: TokenKind): string {
  return `TENURE_${kind.toUpperCase()}_TOKEN`;
}

/** No flag takes a token itself, because other users can see flags. */
export function tokenOption(kind: TokenKind): Option {
  return new Option(`--${kind}-token-file <file>`, `holds the ${kind} token (or set ${variableOf(kind)})`);
}

export function tokenOf(kind: TokenKind, flags: Partial<CuratorFlags>): string | undefined {
  const path = flags[`${kind}TokenFile`];
  let token = process.env[variableOf(kind)];
  try {
    if (path !== undefined) token = readFileSync(path, "utf8").trim();
  } catch (error) {
    throw new OptionError(`--${kind}-token-file: ${messageOf(error)}`);
  }
  // An empty one is refused too: a secret that failed to load must not leave the door open.
  if (token === undefined || /^[!-~]{16,512}$/.test(token)) return token;
  throw new OptionError(
    `${path ?? variableOf(kind)} must hold 16 to 512 ASCII characters and no space, as from \`openssl rand -hex 32\``,
  );
}

export type LogLevel = "info" | "warn" | "error" | "silent";

export function logLevelOption(): Option {
  return new Option("--log-level <level>", "the least that is logged")
    .choices(["info", "warn", "error", "silent"])
    .default("info");
}

export async function loggerFor(role: string, name: string, logLevel: LogLevel): Promise<Logger> {
  return (await import("../server/logging/logger.js")).createLogger({ name, logLevel }, role);
}
