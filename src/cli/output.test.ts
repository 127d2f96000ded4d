import { expect, test } from "vitest";
import { jsonOf, printable } from "./output.js";

test("text stays text, and nothing in it can steer a terminal", () => {
  expect(printable("żółw 🐢")).toBe("żółw 🐢");
  expect(printable("a\x1b[2J\r\n\u009b\u202e")).toBe("a\\x1b[2J\\r\\n\\u009b\\u202e");
  expect(printable(Buffer.from("é\n\x07"), "\n")).toBe("é\n\\x07");
  expect(printable(Uint8Array.of(0x61, 0xff, 0x9b))).toBe("a\\xff\\x9b");
});

test("JSON keeps every digit and every byte", () => {
  const line = jsonOf({
    token: 2n ** 63n - 1n,
    key: Buffer.from("\ufeffé\u009b"),
    value: Uint8Array.of(0xff),
  });
  expect(JSON.parse(line)).toEqual({
    token: "9223372036854775807",
    key: "\ufeffé\u009b",
    valueBase64: "/w==",
  });
  expect(line).not.toContain("\u009b");
  expect(jsonOf(null)).toBe("null");
});
