import { Unavailable } from "../../../src/member/unavailable.js";
import type { Machine } from "../../machine.js";
import type { World } from "../../world.js";
import { type Fault, undoAll } from "./fault.js";

export const MACHINE_FAULTS: Record<string, Fault> = {
  crash({ target, holdDown }) {
    target.crash();
    return holdDown(target);
  },
  "instant restart": ({ target }) => void target.restart(),
  "power loss"({ target, holdDown }) {
    target.powerLoss();
    return holdDown(target);
  },
  "all at once"({ world, dice, holdDown }) {
    const how = dice.pick(["crash", "powerLoss", "powerLoss"] as const);
    for (const machine of world.machines) machine[how]();
    return undoAll(world.machines.map(holdDown));
  },
  "clean stop"({ target, holdDown }) {
    target.stop();
    return holdDown(target);
  },
  pause({ target }) {
    target.pause();
    return () => target.resume();
  },
  suspension({ world, target }) {
    world.timeline.note(target.name, "is suspended");
    target.clock?.suspend();
    return () => target.resume();
  },
  "wall clock jump"({ world, dice, target }) {
    const byMs = Math.round(dice.pick([-1, 1]) * dice.magnitude(100, 1e8));
    world.timeline.note(target.name, `has its wall clock moved by ${byMs} ms`);
    target.clock?.jumpWall(byMs);
    return undefined;
  },
  handover: ({ world, target }) => void handOver(world, target),
  /** Both successors stand in one term, which pre-votes otherwise make rare. */
  "two handovers at once"({ world, dice }) {
    const followers = world.machines.filter((machine) => machine !== world.currentLeader);
    const first = dice.integer(0, followers.length);
    handOver(world, followers[first % followers.length]);
    const laterMs = dice.between(0, world.network.weather.latencyMs);
    world.time.after(laterMs, () => handOver(world, followers[(first + 1) % followers.length]));
    return undefined;
  },
};

function handOver(world: World, successor: Machine | undefined): void {
  const [from, to] = [world.currentLeader?.run, successor?.lastRun];
  if (from === undefined || to === undefined) return;
  world.timeline.note(from.machine.name, `is asked to hand over to ${to.machine.name}`);
  from.clock.deliver(() => void from.member.moveLeader(to.member.id).catch(ignoreUnavailable));
}

export function ignoreUnavailable(error: unknown): undefined {
  if (!(error instanceof Unavailable)) throw error;
  return undefined;
}
