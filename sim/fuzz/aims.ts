import type { Dice } from "../random.js";
import type { Undo } from "./faults/fault.js";
import { MOMENTS, type Moment } from "./moments.js";

interface Plot {
  readonly moment: Moment;
  readonly fault: string;
  /** A fault that brings such moments about, and so joins the seed's mix. */
  readonly bait: string;
}

/** A fault that waits for a moment, and strikes the machine that reaches it. */
export interface Aim extends Plot {
  readonly chance: number;
  notBeforeMs: number;
  /** Its last strike. That is undone as it strikes again, so the damage moves on rather than piles up. */
  undo?: Undo | undefined;
}

/** The faults that strike one machine. */
const AIMABLE = [
  ...["instant restart", "crash", "power loss", "pause", "clean stop"],
  ...["isolation", "split", "one-way cut", "hung disk", "slow disk", "full disk", "failing syncs"],
];

/** What consensus is known to turn on. Half of all aims are drawn from these. */
const CLASSICS: readonly Plot[] = [
  // Leaders that each leave an entry that nobody else has.
  { moment: "is elected", fault: "isolation", bait: "isolation" },
  { moment: "votes", fault: "instant restart", bait: "two handovers at once" },
  { moment: "commits", fault: "pause", bait: "reordering" },
  { moment: "is sent a snapshot", fault: "full disk", bait: "isolation" },
];

export function drawAim(dice: Dice): Aim {
  const plot = dice.chance(0.5)
    ? dice.pick(CLASSICS)
    : { moment: dice.pick(MOMENTS), fault: dice.pick(AIMABLE), bait: dice.pick(AIMABLE) };
  return { ...plot, chance: dice.between(0.3, 0.9), notBeforeMs: 0 };
}
