import type { Entry } from "./entry.js";

const WORD = 2 ** 32;

/**
 * A running 64-bit hash, quick enough to take in every write. Each step can be undone, so one wrong word
 * always changes `bits` and no later word cancels it. It guards against accidents, not forgery.
 *
 * Members of different releases compare these, and snapshots store them: never change what is fed, or how.
 */
export class Digest {
  #high: number;
  #low: number;

  constructor(bits = 0n) {
    this.#high = Number(BigInt.asIntN(32, bits >> 32n));
    this.#low = Number(BigInt.asIntN(32, bits));
  }

  /** All that is needed to go on from here. */
  get bits(): bigint {
    return (BigInt(this.#high >>> 0) << 32n) | BigInt(this.#low >>> 0);
  }

  /** What members compare: 53 of the bits, as a number costs less to keep. */
  get value(): number {
    return (this.#high >>> 11) * WORD + (this.#low >>> 0);
  }

  /** A safe integer. */
  number(value: number): this {
    this.#word(value | 0);
    this.#word(Math.floor(value / WORD) | 0);
    return this;
  }

  bigint(value: bigint): this {
    if (value === 0n) return this.number(0);
    this.#word(Number(BigInt.asIntN(32, value)));
    this.#word(Number(BigInt.asIntN(32, value >> 32n)));
    return this;
  }

  text(text: string): this {
    const { length } = text;
    let at = 0;
    for (; at + 4 <= length; at += 4) {
      const low = text.charCodeAt(at) ^ (text.charCodeAt(at + 1) << 8);
      this.#word(low ^ (text.charCodeAt(at + 2) << 16) ^ (text.charCodeAt(at + 3) << 24));
    }
    for (; at < length; at++) this.#word(text.charCodeAt(at));
    this.#word(length);
    return this;
  }

  bytes(bytes: Uint8Array): this {
    for (const byte of bytes) this.#word(byte);
    this.#word(bytes.length);
    return this;
  }

  entry({ key, value, createRevision, modRevision, version, lease }: Entry): this {
    return this.text(key)
      .text(value)
      .number(createRevision)
      .number(modRevision)
      .number(version)
      .bigint(lease);
  }

  #word(word: number): void {
    const mixed = Math.imul(this.#low ^ word, 0x9e3779b1) + 0x7f4a7c15;
    const high = Math.imul(this.#high ^ mixed ^ (mixed >>> 15), 0x85ebca77);
    this.#high = (high << 13) | (high >>> 19);
    this.#low = (mixed + this.#high) | 0;
  }
}
