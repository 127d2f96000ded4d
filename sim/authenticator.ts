import { createHash } from "node:crypto";
import { Authenticator } from "../src/api/auth/authenticator.js";
import { type Clock, sleep } from "../src/base/clock.js";
import type { Logger } from "../src/base/logger.js";
import type { Random } from "../src/base/random.js";
import type { Member } from "../src/member/member.js";

export const HASH_MS = 80;
export const TOKEN_TTL_MS = 20_000;

/** The production authenticator, with a hash that is slow only on the simulated clock. */
export function simulatedAuthenticator(
  member: Member,
  clock: Clock,
  random: Random,
  logger: Logger,
): Authenticator {
  const hash = (password: string): Promise<string> =>
    sleep(clock, HASH_MS).then(() => createHash("sha256").update(password).digest("hex"));
  const matches = async (password: string, stored: string): Promise<boolean> =>
    (await hash(password)) === stored;
  return new Authenticator(member, {
    clock,
    random,
    logger,
    hasher: { hash, matches },
    tokenTtlMs: TOKEN_TTL_MS,
  });
}
