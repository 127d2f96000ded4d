import { expect, test } from "vitest";
import { parsePeerUrls } from "./urls.js";

test("commas do not get a member past its limit of peer URLs", () => {
  const urls = Array.from({ length: 9 }, (_, index) => `http://127.0.0.1:${index + 1}`);
  expect(parsePeerUrls([urls.slice(1).join()])).toHaveLength(8);
  expect(() => parsePeerUrls([urls.join()])).toThrow(/1 to 8 peer URLs/);
});
