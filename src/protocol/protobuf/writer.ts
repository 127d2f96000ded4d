import { Buffer } from "node:buffer";
import type { UnknownField } from "@bufbuild/protobuf";

/** Small messages share one allocation, which costs more than encoding one of them. */
const SLAB_BYTES = 32 * 1024;

const scratch = new DataView(new ArrayBuffer(8));

/**
 * Writes protobuf backwards, from the last field to the first. So a nested message's length is known by the
 * time that it is needed, and one pass does. Each method takes a field's tag, or 0 within a packed list.
 */
export class Writer {
  #buffer = Buffer.alloc(0);
  #memory = this.#buffer.buffer;
  /** The message so far lies between these. What lies beyond has been handed out, and never changes. */
  #start = 0;
  #end = 0;

  get length(): number {
    return this.#end - this.#start;
  }

  /** Forgets what a failed message left. */
  begin(): void {
    this.#start = this.#end;
  }

  finish(): Uint8Array {
    const bytes = new Uint8Array(this.#memory, this.#start, this.length);
    this.#end = this.#start;
    // Otherwise the largest message would stay in memory until the next.
    if (this.#buffer.length > 4 * SLAB_BYTES) this.#moveTo(0);
    return bytes;
  }

  /** Makes a field of all that was written since `length` had this value. */
  delimit(tag: number, lengthBefore: number): void {
    this.#varint(this.length - lengthBefore);
    this.#tag(tag);
  }

  bool(tag: number, value: boolean): void {
    this.#varint(value ? 1 : 0);
    this.#tag(tag);
  }

  uint32(tag: number, value: number): void {
    if (value >>> 0 !== value) throw outOfRange(value, "uint32");
    this.#varint(value);
    this.#tag(tag);
  }

  int32(tag: number, value: number): void {
    if ((value | 0) !== value) throw outOfRange(value, "int32");
    this.#longVarint(value >>> 0, value < 0 ? 0xffff_ffff : 0);
    this.#tag(tag);
  }

  uint64(tag: number, value: bigint): void {
    this.#integer(tag, value, false);
  }

  int64(tag: number, value: bigint): void {
    this.#integer(tag, value, true);
  }

  fixed32(tag: number, value: number): void {
    if (value >>> 0 !== value) throw outOfRange(value, "fixed32");
    scratch.setUint32(0, value, true);
    this.#fixed(tag, 4);
  }

  fixed64(tag: number, value: bigint): void {
    if (BigInt.asUintN(64, value) !== value) throw outOfRange(value, "fixed64");
    scratch.setBigUint64(0, value, true);
    this.#fixed(tag, 8);
  }

  double(tag: number, value: number): void {
    scratch.setFloat64(0, value, true);
    this.#fixed(tag, 8);
  }

  bytes(tag: number, value: Uint8Array): void {
    this.#raw(value);
    this.#varint(value.length);
    this.#tag(tag);
  }

  string(tag: number, value: string): void {
    const length = Buffer.byteLength(value);
    const at = this.#claim(length);
    this.#buffer.write(value, at, length);
    this.#varint(length);
    this.#tag(tag);
  }

  unknown(fields: readonly UnknownField[]): void {
    for (const { no, wireType, data } of fields.toReversed()) {
      this.#raw(data);
      this.#tag(no * 8 + wireType);
    }
  }

  #integer(tag: number, value: bigint, signed: boolean): void {
    // Most are small, and any arithmetic on a bigint is slow.
    const small = Number(value);
    if (small >>> 0 === small) this.#varint(small >>> 0);
    else {
      const fitting = signed ? BigInt.asIntN(64, value) : BigInt.asUintN(64, value);
      if (fitting !== value) throw outOfRange(value, signed ? "int64" : "uint64");
      scratch.setBigUint64(0, value, true);
      this.#longVarint(scratch.getUint32(0, true), scratch.getUint32(4, true));
    }
    this.#tag(tag);
  }

  #raw(bytes: Uint8Array): void {
    const at = this.#claim(bytes.length);
    this.#buffer.set(bytes, at);
  }

  #tag(tag: number): void {
    if (tag !== 0) this.#varint(tag);
  }

  #fixed(tag: number, count: number): void {
    const at = this.#claim(count);
    for (let each = 0; each < count; each++) this.#buffer[at + each] = scratch.getUint8(each);
    this.#tag(tag);
  }

  #varint(value: number): void {
    if (value > 0x7f) this.#longVarint(value, 0);
    else {
      const at = this.#claim(1);
      this.#buffer[at] = value;
    }
  }

  #longVarint(lowBits: number, highBits: number): void {
    const bits = highBits === 0 ? 32 - Math.clz32(lowBits | 1) : 64 - Math.clz32(highBits);
    const count = ((bits + 6) / 7) | 0;
    let at = this.#claim(count);
    let low = lowBits;
    let high = highBits;
    for (let left = count; left > 1; left--) {
      this.#buffer[at++] = low | 0x80;
      low = (low >>> 7) | (high << 25);
      high >>>= 7;
    }
    this.#buffer[at] = low;
  }

  /** Returns where the bytes go. It may replace the buffer. */
  #claim(count: number): number {
    if (count > this.#start) this.#moveTo(2 * this.length + count + SLAB_BYTES);
    this.#start -= count;
    return this.#start;
  }

  #moveTo(size: number): void {
    const buffer = Buffer.allocUnsafeSlow(size);
    const start = size - this.length;
    this.#buffer.copy(buffer, start, this.#start, this.#end);
    this.#buffer = buffer;
    this.#memory = buffer.buffer;
    this.#start = start;
    this.#end = size;
  }
}

function outOfRange(value: number | bigint, type: string): RangeError {
  return new RangeError(`${value} does not fit protobuf's ${type}`);
}
