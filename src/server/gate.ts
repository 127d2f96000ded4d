import { Gate } from "../api/auth/gate.js";
import { systemClock } from "../base/clock.js";
import type { Logger } from "../base/logger.js";
import { systemRandom } from "../base/random.js";
import type { Member } from "../member/member.js";
import { BcryptHasher } from "./listeners/bcrypt-hasher.js";

export interface AuthConfig {
  readonly tokenTtlMs: number;
  readonly bcryptCost: number;
}

/** etcd's. */
export const AUTH_DEFAULTS: AuthConfig = { tokenTtlMs: 300_000, bcryptCost: 10 };

export function openGate(member: Member, logger: Logger, { tokenTtlMs, bcryptCost } = AUTH_DEFAULTS): Gate {
  const hasher = new BcryptHasher(bcryptCost);
  return new Gate(member, { clock: systemClock, random: systemRandom, hasher, logger, tokenTtlMs });
}
