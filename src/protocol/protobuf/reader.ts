import type { Message } from "@bufbuild/protobuf";

/** Of messages within messages, the outermost included. */
export const DEPTH_MAX = 100;

export const NO_BYTES = new Uint8Array();

const VARINT = 0;
const EIGHT_BYTES = 1;
const DELIMITED = 2;
const FOUR_BYTES = 5;

const scratch = new DataView(new ArrayBuffer(8));
const utf8 = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });

export interface Decoding {
  /** Of fields at every depth, counting each item of a list. Decoding takes time and memory by the field. */
  readonly fieldsMax?: number;
  /** Otherwise they are kept in `$unknown`, and encoded again. */
  readonly dropUnknown?: boolean;
}

export class TooManyFields extends Error {
  override readonly name = "TooManyFields";
}

/** Reads protobuf for the generated codecs. It throws at whatever is malformed, and never reads past the end. */
export class Reader {
  readonly #bytes: Uint8Array;
  readonly #dropUnknown: boolean;
  #fieldsLeft: number;
  #at = 0;
  /** Of the innermost message or packed list. */
  #end: number;
  #depth = 1;
  /** The upper half of the last varint. */
  #high = 0;

  constructor(bytes: Uint8Array, decoding: Decoding | undefined) {
    this.#bytes = bytes;
    this.#end = bytes.length;
    this.#fieldsLeft = decoding?.fieldsMax ?? bytes.length;
    this.#dropUnknown = decoding?.dropUnknown ?? false;
  }

  /** Whether another field or item follows. */
  next(): boolean {
    if (this.#at === this.#end) return false;
    if (--this.#fieldsLeft < 0) throw new TooManyFields("the message has too many fields");
    return true;
  }

  tag(): number {
    const tag = this.#varint();
    if (tag < 8 || this.#high !== 0) throw new Error("a field has an impossible number");
    return tag;
  }

  /** Reads a nested message, or a packed list, into the target. */
  nested<T>(read: (reader: Reader, target?: T) => T, target?: T): T {
    if (++this.#depth > DEPTH_MAX) throw new TooManyFields(`messages are nested more than ${DEPTH_MAX} deep`);
    const outerEnd = this.#end;
    const length = this.#length();
    this.#end = this.#at + length;
    const result = read(this, target);
    this.#end = outerEnd;
    this.#depth--;
    return result;
  }

  bool(): boolean {
    return this.#varint() !== 0 || this.#high !== 0;
  }

  uint32(): number {
    return this.#varint();
  }

  int32(): number {
    return this.#varint() | 0;
  }

  uint64(): bigint {
    const low = this.#varint();
    if (this.#high === 0) return BigInt(low);
    scratch.setUint32(0, low, true);
    scratch.setUint32(4, this.#high, true);
    return scratch.getBigUint64(0, true);
  }

  int64(): bigint {
    const value = this.uint64();
    return this.#high < 0 ? BigInt.asIntN(64, value) : value;
  }

  fixed32(): number {
    return this.#fixed(4).getUint32(0, true);
  }

  fixed64(): bigint {
    return this.#fixed(8).getBigUint64(0, true);
  }

  double(): number {
    return this.#fixed(8).getFloat64(0, true);
  }

  /** Shares the memory that is being read. */
  bytes(): Uint8Array {
    return this.#since(this.#skip(this.#length()));
  }

  string(): string {
    return utf8.decode(this.bytes());
  }

  /** Takes a field whose tag the message's codec has no case for. */
  other(tag: number, message: Message, knownNumbers: readonly number[]): void {
    const [no, wireType, start] = [tag >>> 3, tag & 7, this.#at];
    if (knownNumbers.includes(no)) throw new Error(`field ${no} has the wrong wire type`);
    if (wireType === VARINT) this.#varint();
    else if (wireType === EIGHT_BYTES) this.#skip(8);
    else if (wireType === DELIMITED) this.#skip(this.#length());
    else if (wireType === FOUR_BYTES) this.#skip(4);
    else throw new Error(`field ${no} has the wrong wire type`);
    if (this.#dropUnknown) return;
    message.$unknown ??= [];
    message.$unknown.push({ no, wireType, data: this.#since(start) });
  }

  #since(start: number): Uint8Array {
    return new Uint8Array(this.#bytes.buffer, this.#bytes.byteOffset + start, this.#at - start);
  }

  #length(): number {
    const length = this.#varint();
    if (this.#high !== 0 || length > this.#end - this.#at) throw cutShort();
    return length;
  }

  /** Returns where the skipped bytes start. */
  #skip(count: number): number {
    const start = this.#at;
    if (count > this.#end - start) throw cutShort();
    this.#at += count;
    return start;
  }

  #byte(): number {
    return this.#bytes[this.#skip(1)] ?? 0;
  }

  #fixed(count: number): DataView {
    const start = this.#skip(count);
    for (let each = 0; each < count; each++) scratch.setUint8(each, this.#bytes[start + each] ?? 0);
    return scratch;
  }

  /** Returns the lower half. */
  #varint(): number {
    this.#high = 0;
    const first = this.#byte();
    return first < 0x80 ? first : this.#longVarint(first & 0x7f);
  }

  #longVarint(firstBits: number): number {
    let low = firstBits;
    for (let shift = 7; shift < 64; shift += 7) {
      const byte = this.#byte();
      const bits = byte & 0x7f;
      if (shift < 32) low |= bits << shift;
      if (shift >= 28) this.#high |= shift === 28 ? bits >>> 4 : bits << (shift - 32);
      if (byte < 0x80) return low >>> 0;
    }
    throw new Error("a number is longer than ten bytes");
  }
}

function cutShort(): Error {
  return new Error("the message ends within a field");
}
