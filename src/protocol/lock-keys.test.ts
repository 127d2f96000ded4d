import { expect, test } from "vitest";
import * as layout from "./lock-keys.js";

test("a contender's key is its name and its lease in hex", () => {
  expect(layout.contenderKey("a/b", 0x69a1n)).toBe("a/b/69a1");
  expect(layout.contenderKeyBytes(Uint8Array.of(0xff), 10n)).toEqual(Buffer.from("\xff/a", "latin1"));
});

test.each([
  ["a/b/69a1", 0x69a1n, "a/b"],
  ["/1", 1n, ""],
  ["a/69a1", 0xa1n, undefined],
  ["a/069a1", 0x69a1n, undefined],
  ["a/0", 0n, undefined],
  ["69a1", 0x69a1n, undefined],
])("the key %s on lease %s contends for %s", (key, lease, name) => {
  expect(layout.contendedName(key, lease)).toBe(name);
});

test("only a key that ends in up to 16 hex digits looks like a contender's", () => {
  const keys = ["a/69a1", "a/config", "69a1", `a/${"1".repeat(17)}`];
  expect(keys.filter(layout.looksLikeContenderKey)).toEqual(["a/69a1"]);
});

test("the library's value is read whole or cut, and another program's is not", () => {
  const contender = { id: 'a"b', value: "x\u0001y" };
  const text = layout.encodeContenderValue(contender);
  expect(layout.decodeContenderValue(text)).toEqual(contender);
  expect(layout.decodeContenderValueStart(text)).toEqual(contender);
  expect(layout.decodeContenderValueStart(text.slice(0, -5))).toEqual({ id: 'a"b', value: "x…" });
  for (const other of ["", "null", "host-1", '{"id":1,"value":""}', '{"id":"\\q","value":""}']) {
    expect(layout.decodeContenderValue(other)).toBeUndefined();
    expect(layout.decodeContenderValueStart(other)).toBeUndefined();
  }
});
