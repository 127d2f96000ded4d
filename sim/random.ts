import type { Random } from "../src/base/random.js";

/** A seeded source of choices (Chris Doty-Humphrey's public-domain SFC32 generator). */
export class Dice {
  #a: number;
  #b: number;
  #c = 0x7e4e_5552;
  #counter = 1;

  constructor(seed: number) {
    this.#a = seed >>> 0;
    this.#b = Math.floor(seed / 2 ** 32);
    // Neighbouring seeds start alike, so their first outputs are thrown away.
    for (let round = 0; round < 16; round++) this.random();
  }

  readonly random: Random = () => {
    const output = (this.#a + this.#b + this.#counter++) | 0;
    this.#a = this.#b ^ (this.#b >>> 9);
    this.#b = (this.#c + (this.#c << 3)) | 0;
    this.#c = (((this.#c << 21) | (this.#c >>> 11)) + output) | 0;
    return (output >>> 0) / 2 ** 32;
  };

  chance(probability: number): boolean {
    return this.random() < probability;
  }

  between(low: number, high: number): number {
    return low + this.random() * (high - low);
  }

  /** As likely to fall in one order of magnitude as in another. */
  magnitude(low: number, high: number): number {
    return low * (high / low) ** this.random();
  }

  /** From `low` to `high`, both included. */
  integer(low: number, high: number): number {
    return Math.floor(this.between(low, high + 1));
  }

  pick<T>(choices: readonly T[]): T {
    if (choices.length === 0) throw new RangeError("nothing to pick from");
    return choices[this.integer(0, choices.length - 1)] as T;
  }

  /** An independent stream, so that one part drawing more does not change what another draws. */
  fork(): Dice {
    return new Dice(this.integer(0, 2 ** 32 - 1) + this.integer(0, 2 ** 20) * 2 ** 32);
  }
}
