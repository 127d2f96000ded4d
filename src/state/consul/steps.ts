// What each verb does. Every oddity here is Consul's own, and the interop tests compare the two.
import { unreachable } from "../../base/assert.js";
import { type Step, Verb } from "../../protocol/generated/consul_pb.js";
import { type Text, toText } from "../text.js";
import type { Fault, Outcome } from "./outcome.js";
import type { Pair, Tables } from "./tables.js";

/** Of what one request may show. It decides what an entry does, so it must never change. */
export const SHOWN_MAX_BYTES = 64 * 1024 * 1024;
/** An allowance for a key's other fields. */
const FIELDS_BYTES = 64;

export function shownBytes(pairs: readonly Pair[]): number {
  return pairs.reduce((sum, { key, value }) => sum + FIELDS_BYTES + key.length + value.length, 0);
}

export function writes({ verb }: Step): boolean {
  return verb < Verb.GET;
}

/** Runs every step, also after one has failed, so the caller must then discard the tables. */
export function runSteps(tables: Tables, steps: readonly Step[], outcome: Outcome): void {
  for (const [at, { verb, key }] of steps.entries()) {
    if (verb === Verb.LOCK && tables.delays.get(toText(key)))
      outcome.failures.push({ at, fault: "delayed", found: undefined });
  }
  if (outcome.failures.length > 0) return;
  let bytes = 0;
  for (const [at, step] of steps.entries()) {
    const key = toText(step.key);
    const found = tables.pairs.get(key);
    const fault = faultOf(tables, step, found);
    if (fault) outcome.failures.push({ at, fault, found });
    const shown = fault ? [] : carryOut(tables, step, found?.key ?? key, found, outcome);
    outcome.shown.push(shown);
    bytes += shownBytes(shown);
    if (bytes <= SHOWN_MAX_BYTES) continue;
    outcome.failures.push({ at, fault: "too-large", found });
    return;
  }
}

function faultOf(tables: Tables, { verb, index, session }: Step, found: Pair | undefined): Fault | undefined {
  const unless = (sound: boolean, fault: Fault): Fault | undefined => (sound ? undefined : fault);
  switch (verb) {
    case Verb.CAS:
      return unless(index === BigInt(found?.modifyIndex ?? 0), "stale");
    case Verb.DELETE_CAS:
      return unless(!found || index === BigInt(found.modifyIndex), "stale");
    case Verb.LOCK:
      if (!tables.sessions.get(session)) return "no-session";
      return unless(!found?.session || found.session === session, "held");
    case Verb.UNLOCK:
      return session === "" ? "no-session" : unless(found?.session === session, "not-held");
    case Verb.GET:
      return unless(found !== undefined, "missing");
    case Verb.CHECK_INDEX:
      return found ? unless(index === BigInt(found.modifyIndex), "other-index") : "missing";
    case Verb.CHECK_SESSION:
      return found ? unless(found.session === session, "other-session") : "missing";
    case Verb.CHECK_NOT_EXISTS:
      return unless(found === undefined, "exists");
    default:
      return undefined;
  }
}

function carryOut(tables: Tables, step: Step, key: Text, found: Pair | undefined, outcome: Outcome): Pair[] {
  const index = tables.index + 1;
  const put = (session: string, lockIndex: number): Pair[] => {
    const [value, flags] = [toText(step.value), step.flags];
    const same = found?.value === value && found.flags === flags;
    if (same && found.session === session && found.lockIndex === lockIndex) return [found];
    const createIndex = found?.createIndex ?? index;
    const pair = { key, value, flags, session, lockIndex, createIndex, modifyIndex: index };
    tables.setPair(pair);
    outcome.keys.push(key);
    return [pair];
  };
  const remove = (pairs: readonly Pair[]): Pair[] => {
    for (const pair of pairs) {
      tables.deletePair(pair, index);
      outcome.keys.push(pair.key);
    }
    return [];
  };
  switch (step.verb) {
    case Verb.SET:
    case Verb.CAS:
      return put(found?.session ?? "", 0);
    case Verb.LOCK:
      return put(step.session, (found?.lockIndex ?? 0) + (found?.session ? 0 : 1));
    case Verb.UNLOCK:
      return put("", found?.lockIndex ?? 0);
    case Verb.DELETE:
    case Verb.DELETE_CAS:
      return remove(found ? [found] : []);
    case Verb.DELETE_TREE:
      return remove(tables.pairs.valuesUnder(key));
    case Verb.GET_TREE:
      return tables.pairs.valuesUnder(key);
    case Verb.GET:
    case Verb.CHECK_INDEX:
    case Verb.CHECK_SESSION:
    case Verb.CHECK_NOT_EXISTS:
      return found ? [found] : [];
    default:
      return unreachable(step.verb);
  }
}
