import { isUtf8 } from "node:buffer";
import fc from "fast-check";
import { expect, test } from "vitest";
import { duration, size } from "./format.js";
import { decode, encode, fromTyped, hexDump, looksBinary, printable, toTyped } from "./text.js";

const EDGES = [..."\0\n\\xu{}41\x7f\x80\x8f\x90\x9f\xa0\xbf\xc0\xc2\xe0\xe2\xed\xef\xf0\xf4\xf5\xff"];
const PIECES = [...EDGES, "\\x41", "\\u{41}", ...["\u202e", "\ufeff", "é", "😀", "\u{e0041}"].map(encode)];
const anyBytes = fc.array(fc.constantFrom(...PIECES), { maxLength: 5 }).map((pieces) => pieces.join(""));

test("any bytes can be shown and typed back, and are read as UTF-8 exactly when Node agrees", () => {
  const property = fc.property(anyBytes, (bytes) => {
    const buffer = Buffer.from(bytes, "latin1");
    expect(fromTyped(toTyped(bytes))).toBe(bytes);
    expect(toTyped(bytes)).not.toMatch(/[\p{Cc}\p{Cf}\p{Cs}]/u);
    expect(decode(bytes) === buffer.toString()).toBe(isUtf8(buffer));
  });
  fc.assert(property, { seed: 1, numRuns: 1000 });
});

test.each([
  ["a\nb\0", "a\\x0ab\\x00"],
  [encode("é\u202e\u0085😀"), "é\\u{202e}\\u{85}😀"],
  ["\xed\xa0\x80", "\\xed\\xa0\\x80"],
  ["\xc0\x80", "\\xc0\\x80"],
])("%j is shown as %s", (bytes, shown) => expect(printable(decode(bytes))).toBe(shown));

test("text that is cut within a character is still text, and a dump has its offsets", () => {
  expect(looksBinary(encode("é\n".repeat(40)).slice(1, -2))).toBe(false);
  expect(looksBinary("k8s\0\n\x09\x02v1\x12\x03Pod")).toBe(true);
  expect(hexDump(`${"a".repeat(16)}\n\xff`, 32).split("\n")[1]).toMatch(/^00000030 {2}0a ff +\.\.$/);
});

test("figures are rounded for reading", () => {
  const durations = [0.127, 999.9, 9990, 59_999, 60_000, 3_725_000, 90_000_000].map(duration);
  expect(durations).toEqual(["0.13 ms", "999 ms", "9.9 s", "59 s", "1 min", "1 h 2 min", "1 d 1 h"]);
  expect([0, 1023, 1536, 2 ** 31].map(size)).toEqual(["0 B", "1,023 B", "1.5 KiB", "2 GiB"]);
});
