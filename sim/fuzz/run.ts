import type { World } from "../world.js";
import { Caretaker } from "./caretaker.js";
import { drawClockRates, drawCluster } from "./cluster.js";
import { playLosses } from "./losses.js";
import { checkProgress } from "./progress.js";
import { Storm } from "./storm.js";
import { Workload } from "./workload/workload.js";

const STORM_MS = 60_000;

/** Plays the world's seed: a minute of faults under load, then calm. One in twenty loses data instead. Rejects with a `Failure`. */
export function fuzz(world: World): Promise<void> {
  if (world.seed % 20 === 7) return world.play(() => playLosses(world));
  return world.play(async () => {
    const { dice, time } = world;
    const clockRates = drawClockRates(dice.fork());
    drawCluster(world, dice.fork(), clockRates);
    const workload = new Workload(world, dice.fork(), clockRates);
    const caretaker = new Caretaker(world, dice.fork());
    const storm = new Storm(world, dice.fork(), caretaker);
    workload.begin();
    storm.begin();
    await time.advance(STORM_MS);
    storm.end();
    await checkProgress(world, workload, caretaker);
    workload.check();
  });
}
