// Keys and values are any bytes. These make them into text that cannot hide or reorder what is around it.
import type { Bytes } from "./wire.js";

/** Controls, bidirectional and other invisible marks, and the stand-ins for bytes that are not UTF-8. */
export const UNPRINTABLE = /([\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}]+)/gu;
/** The same, but for tabs and line breaks. */
export const UNPRINTABLE_IN_LINES = /((?:(?![\t\n]|\r\n)[\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}])+)/gu;
const STAND_IN_BASE = 0xdc00;
const TAIL = "[\x80-\xbf]";
/** A character of UTF-8, or else one byte. A decoder that throws would take seconds over a binary value. */
const SEQUENCE = new RegExp(
  [
    `[\xc2-\xdf]${TAIL}`,
    `(?:\xe0[\xa0-\xbf]|\xed[\x80-\x9f]|[\xe1-\xec\xee\xef]${TAIL})${TAIL}`,
    `(?:\xf0[\x90-\xbf]|\xf4[\x80-\x8f]|[\xf1-\xf3]${TAIL})${TAIL}{2}`,
    "[\x80-\xff]",
  ].join("|"),
  "g",
);
const UTF8 = new TextDecoder("utf-8", { ignoreBOM: true });

const hexOf = (code: number, digits = 2): string => code.toString(16).padStart(digits, "0");
const codesOf = (bytes: Bytes): number[] => Array.from(bytes, (each) => each.charCodeAt(0));

/** Reads UTF-8. Any other byte becomes a lone surrogate, which no valid text has. */
export function decode(bytes: Bytes): string {
  return bytes.replace(SEQUENCE, (sequence) =>
    sequence.length === 1
      ? String.fromCharCode(STAND_IN_BASE + sequence.charCodeAt(0))
      : UTF8.decode(Uint8Array.from(codesOf(sequence))),
  );
}

export function encode(text: string): Bytes {
  return Array.from(new TextEncoder().encode(text), (code) => String.fromCharCode(code)).join("");
}

/** Writes what is unprintable as `\xff` for a byte, or `\u{202e}` for a character of several. */
export function printable(text: string): string {
  return text.replace(UNPRINTABLE, (run) =>
    Array.from(run, (character) => {
      const code = character.codePointAt(0) ?? 0;
      return code < 0x80 || code >> 8 === STAND_IN_BASE >> 8
        ? `\\x${hexOf(code & 0xff)}`
        : `\\u{${hexOf(code)}}`;
    }).join(""),
  );
}

/** For a field. `fromTyped` gives the same bytes back. */
export function toTyped(bytes: Bytes): string {
  return printable(decode(bytes).replace(/\\(?=[xu])/g, "\\x5c"));
}

export function fromTyped(typed: string): Bytes {
  return encode(typed).replace(/\\x([\da-f]{2})|\\u\{([\da-f]{1,5})\}/gi, (_, byte?: string, point = "") =>
    byte
      ? String.fromCharCode(Number.parseInt(byte, 16))
      : encode(String.fromCodePoint(Number.parseInt(point, 16))),
  );
}

/** A part may begin and end within a character, so a few odd bytes are not enough. */
export function looksBinary(bytes: Bytes): boolean {
  const odd = decode(bytes).match(/(?![\t\n\r])[\p{Cc}\p{Cs}]/gu)?.length ?? 0;
  return odd > bytes.length / 16;
}

export function hexBytes(bytes: Bytes): string {
  return codesOf(bytes)
    .map((code) => hexOf(code))
    .join(" ");
}

export function hexDump(bytes: Bytes, offset: number): string {
  const lines = (bytes.match(/.{1,16}/gs) ?? []).map(
    (line, row) =>
      `${hexOf(offset + 16 * row, 8)}  ${hexBytes(line).padEnd(47)}  ${line.replace(/[^ -~]/g, ".")}`,
  );
  return lines.join("\n");
}
