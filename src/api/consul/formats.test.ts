import { expect, test } from "vitest";
import { Tables } from "../../state/consul/tables.js";
import { atOnce } from "../../state/steps.js";
import { Field } from "./body.js";
import { decodePercents, parseQuery } from "./call.js";
import { formatGoDuration, parseGoDuration } from "./duration.js";
import { encodeJson, encodeJsonList } from "./json.js";
import { kvView } from "./kv-reads.js";
import { redirection, unserved } from "./unserved.js";

test("durations are Go's", () => {
  const good = { 0: 0, "1h2m3.5s": 3723.5e9, "+.5ms": 5e5, "-1µs": -1e3, "1.s": 1e9, "7ns": 7 };
  for (const [text, ns] of Object.entries(good)) expect(parseGoDuration(text), text).toBe(ns);
  for (const text of ["", "5", "s", "1d", "1 s", "1s5", "--1s", "9999999h"])
    expect(parseGoDuration(text), text).toBeUndefined();
  expect([0, 200, 1500, 600_000, 3_601_000].map(formatGoDuration)).toEqual([
    "0s",
    "200ms",
    "1.5s",
    "10m0s",
    "1h0m1s",
  ]);
});

test("a list in steps is written as one at once", () => {
  for (const pretty of [false, true]) {
    for (const list of [[], ["é"], Array(3000).fill({ Key: "<é>", None: [], Some: [1n] })])
      expect(`${atOnce(encodeJsonList(list, (item) => item, pretty))}`).toBe(encodeJson(list, pretty));
  }
});

test("JSON keeps all 64 bits both ways, and holds no markup", () => {
  const text = encodeJson({ Flags: 2n ** 64n - 1n, Name: "</script>", Left: undefined, None: [] }, false);
  expect(text).toBe('{"Flags":18446744073709551615,"Name":"\\u003c/script\\u003e","None":[]}');
  const flagsIn = (json) => Field.parse(Buffer.from(json), "bad").get("flags").uint64();
  expect(flagsIn(text)).toBe(2n ** 64n - 1n);
  for (const number of ["18446744073709551616", "-1", "1.5", "1e30", "true", "[]"])
    expect(() => flagsIn(`{"Flags":${number}}`), number).toThrow("bad: flags must be a whole number");
});

test("a URL's escapes are bytes, and a parameter's first value counts", () => {
  expect(decodePercents("%ff%2F+")).toBe("\xff/+");
  expect(() => decodePercents("%f")).toThrow("begins no escape");
  expect(Object.fromEntries(parseQuery("raw&a=1=+2&a=3"))).toEqual({ raw: "", a: "1= 2" });
});

test("a redirection stays on this server", () => {
  for (const path of ["/v1/..//example.test", "/v1/../\\example.test"])
    expect(new URL(redirection(path, "").headers.Location, "http://here").host).toBe("here");
});

test("a route that is out of scope says so, and is never taken for an empty result", () => {
  for (const path of ["/v1/catalog/services", "/v1/health/service/web", "/v1/agent/service/register"])
    expect(unserved(path)).toMatchObject({
      status: 501,
      body: expect.stringContaining("no service discovery"),
    });
});

test("a forgotten deletion ends a wait that began before it, and none that began after", () => {
  const tables = Object.assign(new Tables(), { index: 90, forgottenIndex: 50 });
  tables.setPair({ key: "a/old", value: "", session: "", modifyIndex: 7 });
  const indexes = (rest, search) => atOnce(kvView({ rest, query: parseQuery(search) }).indexes(tables));
  expect(indexes("a/", "recurse")).toEqual([50, 90]);
  expect(indexes("a/gone", "")).toEqual([50, 90]);
  expect(indexes("a/old", "")).toEqual([7, 7]);
});
