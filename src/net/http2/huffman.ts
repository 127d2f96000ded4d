// HPACK's Huffman code (RFC 7541, 5.2). The server only decodes it.
import { ErrorCode, Http2Error } from "./protocol.js";

/** The bits in each symbol's code, from appendix B. The code is canonical, so they determine it. */
// biome-ignore format: sixteen symbols to a row
const CODE_BITS = [
  13, 23, 28, 28, 28, 28, 28, 28, 28, 24, 30, 28, 28, 30, 28, 28,
  28, 28, 28, 28, 28, 28, 30, 28, 28, 28, 28, 28, 28, 28, 28, 28,
   6, 10, 10, 12, 13,  6,  8, 11, 10, 10,  8, 11,  8,  6,  6,  6,
   5,  5,  5,  6,  6,  6,  6,  6,  6,  6,  7,  8, 15,  6, 12, 10,
  13,  6,  7,  7,  7,  7,  7,  7,  7,  7,  7,  7,  7,  7,  7,  7,
   7,  7,  7,  7,  7,  7,  7,  7,  8,  7,  8, 13, 19, 13, 14,  6,
  15,  5,  6,  5,  6,  5,  6,  6,  6,  5,  7,  7,  6,  6,  6,  5,
   6,  7,  6,  5,  5,  6,  7,  7,  7,  7,  7, 15, 11, 14, 13, 28,
  20, 22, 20, 20, 22, 22, 22, 23, 22, 23, 23, 23, 23, 23, 24, 23,
  24, 24, 22, 23, 24, 23, 23, 23, 23, 21, 22, 23, 22, 23, 23, 24,
  22, 21, 20, 22, 22, 23, 23, 21, 23, 22, 22, 24, 21, 22, 23, 23,
  21, 21, 22, 21, 23, 22, 23, 23, 20, 22, 22, 22, 23, 22, 22, 23,
  26, 26, 20, 19, 22, 23, 22, 25, 26, 26, 26, 27, 27, 26, 24, 25,
  19, 21, 26, 27, 27, 26, 27, 24, 21, 21, 26, 26, 28, 27, 27, 27,
  20, 24, 20, 21, 22, 21, 21, 23, 22, 22, 25, 25, 24, 24, 26, 23,
  26, 27, 26, 26, 27, 27, 27, 27, 27, 28, 27, 27, 27, 27, 27, 26,
  30,
];
const END_OF_STRING = 256;
const CODE_MIN_BITS = 5;
const CODE_MAX_BITS = 30;

/** The symbols in the order of their codes. */
const SYMBOLS = Uint16Array.from(CODE_BITS.keys()).sort(
  (a, b) => Number(CODE_BITS[a]) - Number(CODE_BITS[b]) || a - b,
);
/** How many codes there are of each length. */
const COUNTS = Uint16Array.from(
  { length: CODE_MAX_BITS + 1 },
  (_, bits) => CODE_BITS.filter((each) => each === bits).length,
);

/** Returns one character for each byte of the text. */
export function decodeHuffman(bytes: Buffer, start: number, end: number): string {
  const text = Buffer.allocUnsafe(Math.floor((8 * (end - start)) / CODE_MIN_BITS));
  let length = 0;
  // The bits read of the present symbol, and the first code of that length with its place in `SYMBOLS`.
  let code = 0;
  let bits = 0;
  let firstCode = 0;
  let firstPlace = 0;
  for (let at = start; at < end; at++) {
    const byte = bytes[at] ?? 0;
    for (let shift = 7; shift >= 0; shift--) {
      code = (code << 1) | ((byte >> shift) & 1);
      const count = COUNTS[++bits] ?? 0;
      if (code - firstCode >= count) {
        firstCode = (firstCode + count) << 1;
        firstPlace += count;
        continue;
      }
      const symbol = SYMBOLS[firstPlace + code - firstCode] ?? END_OF_STRING;
      if (symbol === END_OF_STRING) throw new Http2Error(ErrorCode.COMPRESSION, "a Huffman string holds EOS");
      text[length++] = symbol;
      code = bits = firstCode = firstPlace = 0;
    }
  }
  if (bits > 7 || code !== (1 << bits) - 1) {
    throw new Http2Error(ErrorCode.COMPRESSION, "a Huffman string is badly padded");
  }
  return text.toString("latin1", 0, length);
}
