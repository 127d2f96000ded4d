// Consul's transactions have no branches and compare only indexes. So a plan is worked out here, from keys
// that were read first, and Consul is asked to commit the result only if those keys have not changed.
import { present } from "../../../base/assert.js";
import type { Condition, Plan, Step, StepResult } from "../../engine.js";
import { UnsupportedError } from "../../errors.js";
import type { Entry } from "../../kv-api.js";
import { keyText } from "./keys.js";
import type { Operation, Span, Stored } from "./wire.js";

/** By key. A key that was read and is missing is there as `undefined`. */
export type Known = Map<string, Stored | undefined>;

export function entryOf({ key, value, createRevision, modRevision }: Stored): Entry<Uint8Array> {
  return { key: Buffer.from(key), value, createRevision, modRevision, version: undefined };
}

export function spanOf(keys: { readonly key: Uint8Array; readonly prefix?: boolean }): Span {
  return { key: keyText(keys.key), prefix: keys.prefix ?? false };
}

/** Refuses what Consul cannot do, in either branch. */
export function checkPlan({ compare, success, failure }: Plan): void {
  for (const part of [...compare, ...success, ...failure]) keyText(part.key);
  if (compare.some(({ field, operand }) => field === "version" && operand !== 0n))
    throw new UnsupportedError("Consul counts no versions of a key; compare modRevision, or version with 0n");
  if (success.some((step) => step.type === "get" && step.revision !== undefined))
    throw new UnsupportedError(
      "Consul keeps no history, so it cannot read at a revision; leave that option out",
    );
}

/**
 * What the compared keys must be like for a plain compare-and-set to succeed. Consul can check just that,
 * so the first attempt need not read them. For any other plan, nothing is assumed.
 */
export function assumptionsOf({ compare, success }: Plan): Known {
  const known: Known = new Map();
  if (!success.some(({ type }) => type === "put")) return known;
  const read = new Set(keysToRead(success));
  for (const { key: bytes, field, operator, operand } of compare) {
    const key = keyText(bytes);
    if (field === "value" || operator !== "=" || known.has(key) || read.has(key)) return new Map();
    if (operand !== 0n && field !== "modRevision") return new Map();
    // No result shows the other fields.
    const unread = { value: new Uint8Array(), createRevision: operand, lockIndex: 0n, session: undefined };
    known.set(key, operand === 0n ? undefined : { key, modRevision: operand, ...unread });
  }
  return known;
}

export function holds(condition: Condition, known: Known): boolean {
  const entry = known.get(keyText(condition.key));
  let order: number;
  if (condition.field === "value") {
    if (!entry) return false;
    order = Buffer.compare(entry.value, condition.operand);
  } else {
    // A version is only ever compared with 0, so any number that is 0 for a missing key serves.
    const field = condition.field === "version" ? "createRevision" : condition.field;
    order = Number((entry?.[field] ?? 0n) - condition.operand);
  }
  return { "=": order === 0, "!=": order !== 0, "<": order < 0, ">": order > 0 }[condition.operator];
}

/** The single keys whose earlier state shows in the results. */
export function keysToRead(steps: readonly Step[]): string[] {
  const written: Span[] = [];
  return steps.flatMap((step) => {
    const span = spanOf(step);
    const needed = step.type !== "put" && !span.prefix && !written.some((each) => covers(each, span.key));
    if (step.type !== "get") written.push(span);
    return needed ? [span.key] : [];
  });
}

/** First what a delete by prefix needs for its count, then the writes. */
export function operationsOf(steps: readonly Step[]): Operation[] {
  const trees: Operation[] = [];
  const writes: Operation[] = [];
  for (const step of steps) {
    const { key: Key, prefix } = spanOf(step);
    if (step.type === "put") writes.push({ Verb: "set", Key, Value: step.value });
    if (step.type !== "delete") continue;
    if (Key === "")
      throw new UnsupportedError("on Consul, a delete by prefix needs a prefix that is not empty");
    if (prefix) trees.push({ Verb: "get-tree", Key });
    writes.push({ Verb: prefix ? "delete-tree" : "delete", Key });
  }
  return [...trees, ...writes];
}

/** Consul's results end with one for each put. Those before name keys that were there at the start. */
export function resultsOf(steps: readonly Step[], known: Known, results: readonly Stored[]): StepResult[] {
  const before = [...results];
  const puts = before.splice(before.length - steps.filter(({ type }) => type === "put").length);
  const state: Known = new Map([...before.map((entry) => [entry.key, entry] as const), ...known]);
  return steps.map((step) => {
    const span = spanOf(step);
    if (step.type === "put") {
      state.set(span.key, { ...present(puts.shift(), "Consul answers each put"), value: step.value });
      return {};
    }
    const found = [...state.values()].flatMap((entry) => (entry && covers(span, entry.key) ? [entry] : []));
    if (step.type === "get") return { entries: found.map(entryOf) };
    for (const { key } of found) state.delete(key);
    return { deleted: BigInt(found.length) };
  });
}

function covers({ key, prefix }: Span, other: string): boolean {
  return prefix ? other.startsWith(key) : other === key;
}
