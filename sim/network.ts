import type { Dice } from "./random.js";

/** A machine, or a client's. */
export interface Host {
  readonly name: string;
}

/** What the network does to each packet. It may be changed at any time. */
export interface Weather {
  /** A packet takes from half of this to all of it. */
  latencyMs: number;
  lossChance: number;
  duplicateChance: number;
  /** The chance that a packet is held for up to `straggleMs`, so that later ones overtake it. */
  straggleChance: number;
  straggleMs: number;
}

export const FAIR_WEATHER: Readonly<Weather> = {
  latencyMs: 1,
  lossChance: 0,
  duplicateChance: 0,
  straggleChance: 0,
  straggleMs: 0,
};

/** The wires between hosts: which way packets can go, and how long they take. */
export class Network {
  weather: Weather = { ...FAIR_WEATHER };
  readonly dice: Dice;
  /** How many cuts lie across each direction, as faults overlap. */
  readonly #cuts = new Map<string, number>();
  readonly #dark = new Set<Host>();
  #generation = 0;
  #waiting: (() => void)[] = [];

  constructor(dice: Dice) {
    this.dice = dice;
  }

  /** A cut also takes the packets that are on their way. */
  isCut(from: Host, to: Host): boolean {
    return this.#cuts.size > 0 && this.#cuts.has(`${from.name}>${to.name}`);
  }

  passes(from: Host, to: Host): boolean {
    return !this.#dark.has(from) && !this.#dark.has(to) && !this.isCut(from, to);
  }

  delayMs(): number {
    const { latencyMs, straggleChance, straggleMs } = this.weather;
    const heldMs = this.dice.chance(straggleChance) ? this.dice.between(0, straggleMs) : 0;
    return this.dice.between(latencyMs / 2, latencyMs) + heldMs;
  }

  /** Stops packets in one direction. Returns the way to mend this cut alone. */
  cut(from: Host, to: Host): () => void {
    const way = `${from.name}>${to.name}`;
    const generation = this.#generation;
    this.#cuts.set(way, (this.#cuts.get(way) ?? 0) + 1);
    return () => {
      if (generation !== this.#generation) return;
      const left = (this.#cuts.get(way) ?? 0) - 1;
      if (left > 0) this.#cuts.set(way, left);
      else this.#cuts.delete(way);
      this.#changed();
    };
  }

  /** Mends every cut. */
  heal(): void {
    this.#generation++;
    this.#cuts.clear();
    this.#changed();
  }

  /** A host without power sends nothing, not even a refusal. */
  setPower(host: Host, on: boolean): void {
    if (!on) this.#dark.add(host);
    else if (this.#dark.delete(host)) this.#changed();
  }

  /** Calls back once, when some way has opened. */
  whenMended(callback: () => void): void {
    this.#waiting.push(callback);
  }

  #changed(): void {
    const waiting = this.#waiting;
    this.#waiting = [];
    for (const callback of waiting) callback();
  }
}
