import { OptionError } from "../../base/errors.js";
import type { CandidateOptions } from "../api.js";
import { aBoolean, aDuration, aName, aString, type Check, checkOptions, refuse } from "../checks.js";
import type { Context } from "../context.js";

const TTL_DEFAULT_MS = 10_000;
const CLEANUP_TIMEOUT_DEFAULT_MS = 10_000;

/** Who contends for what, and on which terms. */
export interface Candidate {
  readonly name: string;
  readonly id: string;
  readonly value: string;
  readonly ttlMs: number;
  readonly cleanupTimeoutMs: number;
  readonly replaceStale: boolean;
}

/** Checks the arguments of the method `owner`, which may take further options, and fills in defaults. */
export function candidateOf(
  { engine, processName, random }: Context,
  owner: string,
  name: string,
  options: CandidateOptions,
  further: Record<string, Check> = {},
): Candidate {
  aName(`the name given to ${owner}`, name);
  // Half of a surrogate pair has no UTF-8 form, so two such names could share their keys.
  if (/\p{Surrogate}/u.test(name)) refuse(`the name given to ${owner}`, "well-formed Unicode", name);
  engine.checkName?.(name);
  checkOptions(owner, options, {
    id: aName,
    value: aString,
    ttl: aDuration(engine.capabilities.minTtl, engine.capabilities.maxTtl),
    cleanupTimeout: aDuration(0),
    replaceStale: aBoolean,
    ...further,
  });
  if (options.replaceStale && options.id === undefined) {
    throw new OptionError(`replaceStale of ${owner} needs an id that stays the same across restarts`);
  }
  return {
    name,
    id: options.id ?? `${processName}-${Math.floor(random() * 2 ** 32).toString(36)}`,
    value: options.value ?? "",
    ttlMs: options.ttl ?? TTL_DEFAULT_MS,
    cleanupTimeoutMs: options.cleanupTimeout ?? CLEANUP_TIMEOUT_DEFAULT_MS,
    replaceStale: options.replaceStale ?? false,
  };
}
