const EMPTY: Buffer = Buffer.alloc(0);

/**
 * Bytes in one buffer, from `start` to `end`. However small the pieces, it takes at most twice what it held when
 * it last grew, and nothing while it is empty. No byte is ever overwritten, so what was taken stays valid.
 */
export class ByteQueue {
  bytes = EMPTY;
  start = 0;
  end = 0;
  /** The length that it is known to be growing to, if any. It doubles no further than that. */
  expectedBytes = 0;

  constructor(private readonly firstBytes = 0) {}

  get length(): number {
    return this.end - this.start;
  }

  get heldBytes(): number {
    return this.bytes.length;
  }

  /** Adds bytes that the caller must fill, and returns where they begin. It may replace `bytes`. */
  reserve(count: number): number {
    if (this.end + count > this.bytes.length) {
      const { length, expectedBytes } = this;
      const ampleBytes = length < expectedBytes ? Math.min(2 * length, expectedBytes) : 2 * length;
      const grown = Buffer.allocUnsafe(Math.max(length + count, ampleBytes, this.firstBytes));
      if (length > 0) this.bytes.copy(grown, 0, this.start, this.end);
      this.bytes = grown;
      this.start = 0;
      this.end = length;
    }
    this.end += count;
    return this.end - count;
  }

  append(source: Uint8Array, start = 0, end = source.length): void {
    const count = end - start;
    const at = this.reserve(count);
    const whole = count === source.length;
    this.bytes.set(whole ? source : new Uint8Array(source.buffer, source.byteOffset + start, count), at);
  }

  /** Appends a buffer that nobody will change, if possible without a copy. */
  adopt(chunk: Buffer): void {
    if (this.length > 0) {
      this.append(chunk);
      return;
    }
    this.bytes = chunk;
    this.start = 0;
    this.end = chunk.length;
  }

  skip(count: number): void {
    this.start += count;
    if (this.start < this.end) return;
    this.bytes = EMPTY;
    this.start = this.end = 0;
  }

  take(count: number): Buffer {
    const taken = this.bytes.subarray(this.start, this.start + count);
    this.skip(count);
    return taken;
  }
}
