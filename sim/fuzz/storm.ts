import { present } from "../../src/base/assert.js";
import { mark } from "../../src/base/coverage.js";
import type { Machine } from "../machine.js";
import type { Dice } from "../random.js";
import type { World } from "../world.js";
import { type Aim, drawAim } from "./aims.js";
import type { Caretaker } from "./caretaker.js";
import { CLIENT_FAULTS } from "./faults/clients.js";
import { CORRUPTION_FAULTS } from "./faults/corruption.js";
import { DAMAGE_FAULTS } from "./faults/damage.js";
import { DISK_FAULTS } from "./faults/disks.js";
import type { Fault, Undo } from "./faults/fault.js";
import { MACHINE_FAULTS } from "./faults/machines.js";
import { MEMBERSHIP_FAULTS } from "./faults/membership.js";
import { NETWORK_FAULTS } from "./faults/network.js";
import { type Moment, Moments } from "./moments.js";

const FAULTS: Record<string, Fault> = {
  ...NETWORK_FAULTS,
  ...MACHINE_FAULTS,
  ...DISK_FAULTS,
  ...DAMAGE_FAULTS,
  ...CORRUPTION_FAULTS,
  ...CLIENT_FAULTS,
  ...MEMBERSHIP_FAULTS,
};

/** One seed in so many corrupts states. It damages no files, or two members could be lost at once. */
const CORRUPTING_ONE_IN = 3;
const FAULT_MAX_MS = 12_000;
/** A process that has ended is started again within this time, as by a service manager. */
export const RESTART_MS = 500;

/**
 * One seed's faults. Each seed leaves most kinds out: with all of them at once the cluster would mostly
 * be down, and a bug that needs one kind three times in a row would never show.
 */
export class Storm {
  readonly #world: World;
  readonly #dice: Dice;
  readonly #caretaker: Caretaker;
  readonly #mix: string[];
  readonly #aims: Aim[];
  readonly #gapMs: number;
  readonly #durationMaxMs: number;
  readonly #active = new Set<Undo>();
  readonly #heldDown: Machine[] = [];
  #over = false;

  constructor(world: World, dice: Dice, caretaker: Caretaker) {
    this.#caretaker = caretaker;
    this.#world = world;
    this.#dice = dice;
    const changes = Object.keys(MEMBERSHIP_FAULTS);
    const corruptions = Object.keys(CORRUPTION_FAULTS);
    const corrupting = world.seed % CORRUPTING_ONE_IN === 0;
    const leftOut = [...changes, ...corruptions, ...(corrupting ? Object.keys(DAMAGE_FAULTS) : [])];
    const kinds = Object.keys(FAULTS).filter((kind) => !leftOut.includes(kind));
    this.#mix = Array.from({ length: dice.pick([3, 6, 12, 30]) }, () => dice.pick(kinds));
    // In half of the seeds, up to half of the faults are an operator's.
    const changeCount = dice.chance(0.5) ? dice.integer(2, this.#mix.length) : 0;
    this.#mix.push(...Array.from({ length: changeCount }, () => dice.pick(changes)));
    this.#aims = Array.from({ length: dice.integer(0, 4) }, () => drawAim(dice));
    this.#mix.push(...this.#aims.map(({ bait }) => bait));
    if (corrupting) {
      this.#mix.push(
        ...Array.from({ length: Math.ceil(this.#mix.length / 2) }, () => dice.pick(corruptions)),
      );
      // This is how a wrong state spreads.
      const plot = { moment: "sends a snapshot", fault: dice.pick(corruptions), bait: "isolation" } as const;
      if (dice.chance(0.3)) this.#aims.push({ ...plot, chance: 0.5, notBeforeMs: 0 });
    }
    this.#gapMs = dice.magnitude(400, 3000);
    this.#durationMaxMs = dice.pick([2000, 5000, FAULT_MAX_MS]);
  }

  begin(): void {
    const aims = this.#aims.map(({ fault, moment }) => `${fault} as a member ${moment}`);
    this.#world.timeline.note("storm", `brings ${[...new Set(this.#mix), ...aims].join("; ")}`);
    this.#world.observers.push(new Moments((moment, machine) => this.#aim(moment, machine)));
    this.#strikeLater();
    this.#supervise();
  }

  /** Undoes every fault, and brings no more. */
  end(): void {
    this.#over = this.#caretaker.calm = true;
    for (const undo of this.#active) undo();
    for (const connection of this.#world.connections) connection.unstall();
    this.#world.timeline.note("storm", "is over");
  }

  #strikeLater(): void {
    const [world, dice] = [this.#world, this.#dice];
    world.time.after(-Math.log(1 - dice.random()) * this.#gapMs, () => {
      if (this.#over) return;
      const leader = dice.chance(0.5) ? world.currentLeader : undefined;
      this.#strike(dice.pick(this.#mix), leader ?? dice.pick(world.machines));
      this.#strikeLater();
    });
  }

  #aim(moment: Moment, machine: Machine): void {
    const [{ time, timeline, machines }, dice] = [this.#world, this.#dice];
    for (const aim of this.#aims) {
      if (aim.moment !== moment || time.nowMs < aim.notBeforeMs || !machines.includes(machine)) continue;
      const common = moment === "writes to its log" || moment === "commits";
      aim.notBeforeMs = time.nowMs + (common ? dice.between(1000, 5000) : dice.magnitude(1, 500));
      if (!dice.chance(aim.chance)) continue;
      time.after(dice.pick([0, 0, dice.magnitude(0.1, 100)]), () => {
        if (this.#over) return;
        timeline.note("storm", `aims at ${machine.name} as it ${moment}`);
        aim.undo?.();
        aim.undo = this.#strike(aim.fault, machine);
      });
    }
  }

  #strike(kind: string, target: Machine): Undo | undefined {
    const [world, dice] = [this.#world, this.#dice];
    const durationMs = dice.chance(0.3) ? dice.magnitude(5, 1000) : dice.between(500, this.#durationMaxMs);
    const others = world.machines.filter((machine) => machine !== target);
    mark(`fault: ${kind}`);
    const fault = present(FAULTS[kind], `there is a fault named ${kind}`);
    const undo = fault({
      world,
      dice,
      caretaker: this.#caretaker,
      target,
      others,
      durationMs,
      holdDown: (machine) => this.#holdDown(machine),
    });
    if (undo === undefined) return undefined;
    const once = (): void => {
      if (this.#active.delete(once)) undo();
    };
    this.#active.add(once);
    world.time.after(durationMs, once);
    return once;
  }

  #holdDown(machine: Machine): Undo {
    this.#heldDown.push(machine);
    return () => {
      this.#heldDown.splice(this.#heldDown.indexOf(machine), 1);
      if (!this.#heldDown.includes(machine)) machine.start();
    };
  }

  #supervise(): void {
    for (const machine of this.#world.machines) if (!this.#heldDown.includes(machine)) machine.start();
    this.#world.time.after(RESTART_MS, () => this.#supervise());
  }
}
