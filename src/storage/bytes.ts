import { crc32 } from "node:zlib";

/** CRC-32, carried on from `seed`. */
export function checksum(bytes: Uint8Array, seed = 0): number {
  // Given no memory at all, zlib forgets the seed.
  return bytes.length === 0 ? seed : crc32(bytes, seed);
}

/** The same memory, with Buffer's methods. */
export function asBuffer(bytes: Uint8Array): Buffer {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
}

/** Stores a safe integer in eight little-endian bytes, without making a bigint. */
export function writeUint64(buffer: Buffer, value: number, offset: number): void {
  buffer.writeUInt32LE(value >>> 0, offset);
  buffer.writeUInt32LE(Math.floor(value / 2 ** 32), offset + 4);
}

export function readUint64(buffer: Buffer, offset: number): number {
  return buffer.readUInt32LE(offset) + buffer.readUInt32LE(offset + 4) * 2 ** 32;
}
