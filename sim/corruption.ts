// Ways for a member's state to go wrong. All reach in from outside, so the product has no switch for them.
import type { Entry } from "../src/state/entry.js";
import type { Operation, Result } from "../src/state/operation.js";
import { Refusal } from "../src/state/refusal.js";
import type { State } from "../src/state/state.js";
import type { Run } from "./machine.js";
import { wrap } from "./observer.js";
import type { World } from "./world.js";

/** The kinds that a member proposes for itself would take a made-up refusal for a bug. */
const SPARED: readonly Operation["case"][] = ["advertise", "scrub", "auth"];

/** Has the member skip, or apply twice, the next entry for which `chosen` is true. */
export function misapply(
  world: World,
  run: Run,
  how: "skips" | "doubles",
  chosen: (operation: Operation) => boolean = () => true,
): void {
  const { state } = run.member;
  let armed = true;
  wrap(state, "apply", (proceed, index, operation): Result => {
    if (!armed || SPARED.includes(operation.case) || !chosen(operation)) return proceed();
    armed = false;
    // With an earlier fault in the state, nothing would tell whether this one made a difference.
    const wasRight = !world.divergence.wrong(run);
    world.divergence.corrupted(run, `${how} entry ${index}, a ${operation.case}`);
    try {
      return how === "doubles" ? twice(proceed) : madeUp(state, operation);
    } finally {
      if (wasRight) world.divergence.misapplied(run, index);
    }
  });
}

function twice(apply: () => Result): Result {
  const result = apply();
  try {
    apply();
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
  }
  return result;
}

function madeUp({ revision }: State, operation: Operation): Result {
  if (operation.case === "renewLeases") return { ttlSeconds: [], revision };
  // No state refuses these, so the member that proposed one would rightly halt.
  if (operation.case === "event" || operation.case === "jumpRevision") return { revision };
  throw new Refusal("key-not-found");
}

/** The present keys, and the changes in their history. */
export function entriesOf(state: State): Entry[] {
  const { live, history } = state.freeze();
  const start = history.log.positionOf(history.compactRevision);
  return [...live, ...Array.from({ length: history.log.end - start }, (_, n) => history.log.at(start + n))];
}

export function flipped(text: string, offset: number, bit = 0): string {
  const at = offset % text.length;
  return text.slice(0, at) + String.fromCharCode(text.charCodeAt(at) ^ (1 << bit)) + text.slice(at + 1);
}

/** Changes a record in place, so that every frozen view of it changes too, as with a fault in memory. */
export function alter<T extends object>(
  world: World,
  run: Run,
  record: T,
  changes: Partial<T>,
  what: string,
): void {
  Object.assign(record, changes);
  world.divergence.corrupted(run, `has a bit changed in ${what}`);
}
