import { CLOCK_RATE_MARGIN } from "../../src/client/lease.js";
import type { Settings } from "../../src/member/settings.js";
import { releaseAt } from "../machine.js";
import type { Dice } from "../random.js";
import type { World } from "../world.js";

const KIB = 1024;
export const SCRUB_INTERVAL_MAX_MS = 5000;

/** Draws the rate of one more clock. */
export type ClockRates = () => number;

export function drawClockRates(dice: Dice): ClockRates {
  const kind = dice.pick(["true", "margin", "margin", "margin", "margin", "margin", "margin", "wild"]);
  if (kind === "wild") return () => dice.magnitude(0.7, 1.4);
  // The edges of the margin are where a mistake would show.
  const rates = kind === "true" ? [1] : [1 - CLOCK_RATE_MARGIN / 2, 1, 1 + CLOCK_RATE_MARGIN / 2];
  return () => dice.pick(rates);
}

/** Small enough for snapshots, transfers, new segments, compactions and lease notes to happen in a minute. */
function drawSettings(dice: Dice): Partial<Settings> {
  const logKeptBytes = dice.magnitude(KIB, 64 * KIB);
  return {
    historyMaxBytes: dice.magnitude(2 * KIB, 64 * KIB),
    historyMaxAgeMs: dice.pick([0, 3000, 20_000]),
    snapshotAfterBytes: dice.magnitude(KIB, 64 * KIB),
    segmentBytes: Math.round(dice.magnitude(KIB, 64 * KIB)),
    logKeptBytes,
    logPinnedBytes: logKeptBytes * dice.pick([1, 4, 64]),
    stableAfterMs: dice.pick([300, 2000, 10_000]),
    deadAfterMs: dice.pick([0, 1000, 3000, 600_000]),
    noteRemainingAfterMs: dice.pick([700, 2000, 30_000]),
    scrubIntervalMs: dice.pick([1000, 3000, SCRUB_INTERVAL_MAX_MS]),
    scrubSliceBytes: dice.pick([4 * KIB, 64 * KIB, 512 * KIB]),
    repairBackoffMs: dice.pick([1, 20]),
  };
}

/**
 * In one seed of five, nearly every range is read in slices. That goes by the seed's number and takes no draw, so
 * the other seeds, among them all that are known to catch a planted bug, play as they would without it.
 */
function readSettings({ seed }: World, founder: number): Partial<Settings> {
  return [5, 8].includes(seed % 10) ? { readSliceCost: 4 ** ((seed + founder) % 3) } : {};
}

/** Founds a cluster whose members differ in their settings, clocks and disks. */
export function drawCluster(world: World, dice: Dice, clockRates: ClockRates): void {
  world.network.weather.latencyMs = dice.magnitude(0.2, 40);
  world.streamWindowMessages = dice.pick([1, 4, 64]);
  if (dice.chance(0.2)) world.release = releaseAt(1);
  const initialRevision = dice.chance(0.1) ? 1 : undefined;
  const founders = world.addFounders(dice.pick([1, 3, 3, 3, 3, 3, 5, 5]), { initialRevision });
  for (const [at, machine] of founders.entries()) {
    machine.settings = { ...machine.settings, ...drawSettings(dice), ...readSettings(world, at) };
    machine.clockRate = clockRates();
    machine.disk.latencyMs = dice.pick([0, 0, 1]);
    machine.disk.syncLatencyMs = dice.pick([0, 2, 10, 30]);
    machine.start();
  }
}
