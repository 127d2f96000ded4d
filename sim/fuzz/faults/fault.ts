import type { Machine } from "../../machine.js";
import type { Dice } from "../../random.js";
import type { World } from "../../world.js";
import type { Caretaker } from "../caretaker.js";

export type Undo = () => void;

/** What a fault has to work with. */
export interface Strike {
  readonly world: World;
  readonly dice: Dice;
  readonly caretaker: Caretaker;
  /** Chosen at random, or aimed at. */
  readonly target: Machine;
  /** The other machines. */
  readonly others: readonly Machine[];
  /** When the fault will be undone. */
  readonly durationMs: number;
  /** Keeps a machine from being restarted. Undoing that starts it. */
  holdDown(machine: Machine): Undo;
}

/** To add a kind of fault, write one of these and list it in its file's table. */
export type Fault = (strike: Strike) => Undo | undefined;

export function undoAll(undos: readonly Undo[]): Undo {
  return () => {
    for (const undo of undos) undo();
  };
}

const changed = new WeakMap<object, Set<PropertyKey>>();

/** Changes a setting for a time, unless another fault has already. */
export function change<Subject extends object, Key extends keyof Subject>(
  subject: Subject,
  key: Key,
  value: Subject[Key],
): Undo {
  const keys = changed.get(subject) ?? new Set();
  if (keys.has(key)) return () => {};
  const before = subject[key];
  changed.set(subject, keys.add(key));
  subject[key] = value;
  return () => {
    keys.delete(key);
    subject[key] = before;
  };
}

/** Notes a fault in the timeline, and its end. */
export function noted(world: World, who: string, what: string, undo: Undo): Undo {
  world.timeline.note(who, what);
  return () => {
    world.timeline.note(who, `no longer ${what}`);
    undo();
  };
}
