import type { Dice } from "./random.js";

const SECTOR_BYTES = 512;

interface DirtyRange {
  readonly start: number;
  readonly end: number;
  /** When it was written. A sync covers only what came before it began. */
  readonly order: number;
}

/** A byte string that grows cheaply. Bytes never written are zero. */
class Image {
  #memory = new Uint8Array(0);
  size = 0;

  get bytes(): Uint8Array {
    return this.#memory.subarray(0, this.size);
  }

  resize(size: number): void {
    if (size > this.#memory.length) {
      const memory = new Uint8Array(Math.max(size, 2 * this.#memory.length));
      memory.set(this.bytes);
      this.#memory = memory;
    }
    this.#memory.fill(0, size, this.size);
    this.size = size;
  }

  write(offset: number, bytes: Uint8Array): void {
    this.resize(Math.max(this.size, offset + bytes.length));
    this.#memory.set(bytes, offset);
  }

  copy(other: Image): void {
    this.resize(other.size);
    this.#memory.set(other.bytes);
  }
}

/** One file of a SimulatedDisk: what the page cache shows, and what the platter holds. */
export class SimulatedFile {
  readonly #cache = new Image();
  readonly #platter = new Image();
  #dirty: DirtyRange[] = [];

  /** What a reader sees. Not a copy. */
  get bytes(): Uint8Array {
    return this.#cache.bytes;
  }

  write(offset: number, bytes: Uint8Array, order: number): void {
    if (bytes.length === 0) return;
    this.#cache.write(offset, bytes);
    this.#dirty.push({ start: offset, end: offset + bytes.length, order });
  }

  sync(order: number): void {
    for (const range of this.#dirty) if (range.order <= order) this.#store(range.start, range.end);
    this.#dirty = this.#dirty.filter((range) => range.order > order);
  }

  /** The dirty pages may stay dirty, be thrown away or, as on Linux, stay readable and never be stored. */
  failSync(dice: Dice): void {
    const fate = dice.pick(["dirty", "dropped", "cached"]);
    if (fate === "dropped") this.losePower(dice);
    if (fate === "cached") this.#dirty = [];
  }

  /** Each sector's worth of each unsynced write meets its own fate. No other byte changes. */
  losePower(dice: Dice): void {
    const syncedSize = this.#platter.size;
    const survival = dice.pick([0, 0.5, 0.9, 1]);
    for (const { start, end } of this.#dirty) {
      for (let from = start; from < end; ) {
        const to = Math.min(end, from - (from % SECTOR_BYTES) + SECTOR_BYTES);
        if (dice.chance(survival)) this.#store(from, to);
        else this.#tear(from, to, dice);
        from = to;
      }
    }
    const size = this.#cache.size;
    this.#platter.resize(dice.pick([syncedSize, size, size, dice.integer(syncedSize, size)]));
    this.#cache.copy(this.#platter);
    this.#dirty = [];
  }

  flip(offset: number, mask: number): void {
    for (const { bytes } of [this.#cache, this.#platter]) {
      const byte = bytes[offset];
      if (byte !== undefined) bytes[offset] = byte ^ mask;
    }
  }

  truncate(size: number): void {
    for (const image of [this.#cache, this.#platter]) image.resize(Math.min(size, image.size));
    this.#dirty = this.#dirty.flatMap((range) =>
      range.start < size ? { ...range, end: Math.min(size, range.end) } : [],
    );
  }

  #store(start: number, end: number): void {
    this.#platter.write(start, this.#cache.bytes.subarray(start, end));
  }

  #tear(start: number, end: number, dice: Dice): void {
    const fate = dice.pick(["lost", "lost", "partial", "zeros", "garbage"]);
    if (fate === "lost") return;
    if (fate === "partial") {
      this.#store(start, dice.integer(start, end));
      return;
    }
    const bytes = new Uint8Array(end - start);
    this.#platter.write(start, fate === "zeros" ? bytes : bytes.map(() => dice.integer(0, 255)));
  }
}
