// What a seed fixes: the rounds of faults. It is drawn without a look at the cluster, so a fault names its
// victims by rank, and who has that rank is decided when it strikes.
import { Dice } from "../sim/random.js";

const PARTITIONS = ["split", "one-way", "bridge"] as const;
const MEMBERSHIP = ["wipe", "replace"] as const;
export const FAULT_KINDS = [...PARTITIONS, "kill", "stop", "freeze", "freeze-holder", ...MEMBERSHIP] as const;
export type FaultKind = (typeof FAULT_KINDS)[number];

export interface Fault {
  readonly kind: FaultKind;
  /** From the start of its round. */
  readonly afterMs: number;
  readonly lastsMs: number;
  readonly atLeader: boolean;
  /** For its further choices. */
  readonly seed: number;
}

/** Rounds of one to three overlapping faults. Every kind leads a round before any does so again. */
export function* scheduleOf(seed: number, kinds: readonly FaultKind[]): Generator<Fault[], never> {
  const dice = new Dice(seed);
  const draw = (kind: FaultKind, afterMs: number): Fault => ({
    kind,
    afterMs,
    // From less than an election's time-out to twice a lock's TTL.
    lastsMs: dice.chance(0.2) ? dice.integer(200, 1500) : dice.integer(2000, 6000),
    atLeader: dice.chance(0.6),
    seed: dice.integer(0, 2 ** 32 - 1),
  });
  for (;;) {
    for (const first of shuffled(dice, kinds)) {
      const round = [draw(first, 0)];
      for (const kind of shuffled(dice, kinds).slice(0, dice.integer(0, 2))) {
        if (round.every((other) => !clash(other.kind, kind))) round.push(draw(kind, dice.integer(0, 2000)));
      }
      yield round;
    }
  }
}

/** An operator changes one member at a time. */
function clash(a: FaultKind, b: FaultKind): boolean {
  return a === b || (changesMembers(a) && changesMembers(b));
}

export function changesMembers(kind: FaultKind): boolean {
  return MEMBERSHIP.some((each) => each === kind);
}

export function shuffled<T>(dice: Dice, items: readonly T[]): T[] {
  return items
    .map((item) => ({ item, rank: dice.random() }))
    .sort((a, b) => a.rank - b.rank)
    .map(({ item }) => item);
}
