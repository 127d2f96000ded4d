// Checks of what callers pass in. Many write plain JavaScript, so no type can be taken on trust.
import { OptionError } from "../base/errors.js";

const REVISION_MAX = 2n ** 63n - 1n;
const SHOWN_MAX_CHARACTERS = 60;

function show(value: unknown): string {
  if (typeof value === "string") return JSON.stringify(value.slice(0, SHOWN_MAX_CHARACTERS));
  if (typeof value === "bigint") return `${value}n`;
  if (typeof value === "function") return "a function";
  if (typeof value === "object" && value !== null) return Array.isArray(value) ? "an array" : "an object";
  return String(value);
}

export function refuse(what: string, expected: string, value: unknown): never {
  throw new OptionError(`${what} must be ${expected}, but is ${show(value)}`);
}

/** Throws unless the value is usable. `what` names it in the message. */
export type Check = (what: string, value: unknown) => void;

function check(expected: string, holds: (value: unknown) => boolean): Check {
  return (what, value) => {
    if (!holds(value)) refuse(what, expected, value);
  };
}

export const aString = check("a string", (value) => typeof value === "string");
export const aName = check(
  "a string that is not empty",
  (value) => typeof value === "string" && value !== "",
);
export const aBoolean = check("true or false", (value) => typeof value === "boolean");
export const aFunction = check("a function", (value) => typeof value === "function");
export const aSignal = check("an AbortSignal", (value) => value instanceof AbortSignal);
export const anArray = check("an array", Array.isArray);
export const aCount = check(
  "a whole number from 1",
  (value) => Number.isSafeInteger(value) && Number(value) > 0,
);
export const someData = check(
  "a string or a Uint8Array",
  (value) => typeof value === "string" || value instanceof Uint8Array,
);

export function aBigint(least: bigint): Check {
  return check(
    `a 64-bit bigint from ${least}n`,
    (value) => typeof value === "bigint" && value >= least && value <= REVISION_MAX,
  );
}

export function aDuration(minMs: number, maxMs = Number.MAX_SAFE_INTEGER): Check {
  return check(
    `a number of milliseconds from ${minMs}${maxMs < Number.MAX_SAFE_INTEGER ? ` to ${maxMs}` : ""}`,
    (value) => typeof value === "number" && value >= minMs && value <= maxMs,
  );
}

/** Unlike the other checks, this never shows the value, which may be a secret. */
export function someSecrets(
  fields: readonly string[],
  expected: string,
  holds: (value: unknown) => boolean,
): Check {
  return (what, value) => {
    if (typeof value !== "object" || value === null)
      throw new OptionError(`${what} must be an object such as { ${fields.join(", ")} }`);
    checkOptions(what, value, Object.fromEntries(fields.map((field) => [field, () => {}])));
    const wrong = fields.find((field) => !holds(Reflect.get(value, field)));
    if (wrong !== undefined) throw new OptionError(`${wrong} of ${what} must be ${expected}`);
  };
}

/** Checks each field that is given. An unknown one is refused: ignoring a misspelt option is unsafe. */
export function checkOptions(owner: string, options: unknown, checks: Readonly<Record<string, Check>>): void {
  if (
    typeof options !== "object" ||
    options === null ||
    Array.isArray(options) ||
    options instanceof AbortSignal
  ) {
    refuse(`the options of ${owner}`, `an object such as { ${Object.keys(checks).join(", ")} }`, options);
  }
  for (const [field, value] of Object.entries(options)) {
    if (value === undefined) continue;
    if (!Object.hasOwn(checks, field)) {
      throw new OptionError(`${owner} has no option "${field}"; it takes ${Object.keys(checks).join(", ")}`);
    }
    checks[field]?.(`${field} of ${owner}`, value);
  }
}
