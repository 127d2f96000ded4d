import { expect, test } from "vitest";
import { formatDuration, parseDuration } from "./duration.js";

test.each([
  ["0", 0],
  ["500ms", 500],
  ["10s", 10_000],
  [" 10 s ", 10_000],
  ["1.5s", 1500],
  ["1h30m", 5_400_000],
])("%j is %d ms", (text, expected) => {
  expect(parseDuration(text)).toBe(expected);
});

test.each(["", "10", "-1s", "ten", "10sec", "1e3s", "s", "1.2.3s", `${"9".repeat(400)}h`])(
  "%j is refused with an example",
  (text) => {
    expect(() => parseDuration(text)).toThrow(/is not a duration: .* such as 500ms/);
  },
);

test("durations print in the unit that reads best", () => {
  expect([249.6, 999.7, 9500].map(formatDuration)).toEqual(["250 ms", "1 s", "9.5 s"]);
});
