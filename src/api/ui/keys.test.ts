import fc from "fast-check";
import { expect, test, vi } from "vitest";
import { Permission_Type } from "../../protocol/generated/auth_pb.js";
import { Access } from "../../state/auth/access.js";
import { transaction } from "../../state/consul/consul.fixture.js";
import { put, span } from "../../state/state.fixture.js";
import { State } from "../../state/state.js";
import { KeyBrowser, pageOf } from "./key-browser.js";
import { KEYS_PER_PAGE, keyDetail, keyPage, PART_BYTES } from "./keys.js";
import { nodePage } from "./nodes.js";
import { KEY_SHOWN_BYTES } from "./query.js";

function stateWith(pairs, api = "etcd") {
  const state = new State();
  for (const [at, [key, value]] of pairs.entries())
    state.apply(at + 1, api === "etcd" ? put(key, value) : transaction({ verb: "SET", key, value }));
  return state;
}

const reader = (...ranges) =>
  new Access(
    "ann",
    [],
    ranges.map((range) => ({ permType: Permission_Type.READ, ...span(...range) })),
  );
const asked = (place) => ({ key: place.key, skip: `${place.skip}` });

test.each(["etcd", "consul"])("paging %s's keys shows each readable key or folder once, in order", (api) => {
  const word = (minLength) => fc.string({ unit: fc.constantFrom(..."ab/0\0\xff"), minLength, maxLength: 4 });
  const ranges = fc.option(fc.array(fc.tuple(word(1), word(0)), { maxLength: 4 }), { freq: 3 });
  const property = fc.property(
    fc.uniqueArray(word(1), { size: "medium" }),
    word(0),
    ranges,
    (keys, given, spans) => {
      const prefix = given.slice(0, 1);
      const access = spans ? reader(...spans.filter(([start, end]) => end === "" || start < end)) : undefined;
      const expected = keys
        .filter(
          (key) => key.startsWith(prefix) && (access?.may("read", { start: key, end: `${key}\0` }) ?? true),
        )
        .sort()
        .map((key) => key.slice(0, key.indexOf("/", prefix.length) + 1) || key);
      const browser = new KeyBrowser(
        stateWith(
          keys.map((key) => [key, ""]),
          api,
        ),
        api,
        access,
      );
      const shown = [];
      for (let from = { key: "", skip: 0 }; from; ) {
        const [rows, next] = pageOf(browser.browse(prefix, from), 3);
        shown.push(...rows.map(([item]) => item.key ?? item));
        from = next;
      }
      expect(shown).toEqual([...new Set(expected)]);
    },
  );
  fc.assert(property, { seed: 1, numRuns: 100 });
});

test("a page costs the same however many keys lie in its folders or are hidden from its reader", () => {
  const state = stateWith(
    ["a/", "b/", "c/"].flatMap((folder) => Array.from({ length: 500 }, (_, at) => [folder + at, ""])),
  );
  const scan = state.scan.bind(state);
  let visited = 0;
  vi.spyOn(state, "scan").mockImplementation(function* (range) {
    for (const entry of scan(range)) yield ++visited && entry;
  });
  expect(keyPage(state, {}, undefined).rows).toEqual([{ folder: "a/" }, { folder: "b/" }, { folder: "c/" }]);
  expect(keyPage(state, { prefix: "b/" }, reader(["b/499"])).rows).toMatchObject([{ key: "b/499" }]);
  expect(visited).toBe(4);
});

test("keys too long to show can all be reached and opened, and a large value comes in parts", () => {
  const head = "k".repeat(KEY_SHOWN_BYTES);
  const pairs = Array.from({ length: KEYS_PER_PAGE + 2 }, (_, at) => [`${head}/${1000 + at}`, `${at}`]);
  const state = stateWith([...pairs, ["large", `${"x".repeat(PART_BYTES)}end`]]);
  const { rows, next } = keyPage(state, asked(keyPage(state, {}, undefined).next), undefined);
  expect(rows.map(({ value }) => value.slice(0, 3))).toEqual(["100", "101", "xxx"]);
  expect([next, JSON.stringify(rows).length < 2000]).toEqual([null, true]);
  expect(keyDetail(state, asked(rows[1]), undefined)).toMatchObject({
    value: "101",
    keyBytes: KEY_SHOWN_BYTES + 5,
  });
  expect(keyDetail(state, { key: "large", offset: `${PART_BYTES}` }, undefined).value).toBe("end");
  expect(keyDetail(state, { key: "larg" }, undefined)).toBeUndefined();
  expect(keyDetail(state, { key: "large" }, reader(["k", "l"]))).toBeUndefined();
});

test.each([
  [{ api: "zookeeper" }, "api is etcd or consul"],
  [{ prefix: "\u0100" }, "prefix takes at most 512 bytes"],
  [{ key: "k".repeat(513) }, "key takes at most 512 bytes"],
  [{ skip: "-1" }, "skip is a whole number"],
  [{ skip: "10001" }, "of at most 10000"],
])("a bad query is refused: %#", (query, message) =>
  expect(() => keyPage(new State(), query, undefined)).toThrow(message),
);

test("a node whose record is not of the stored format is listed as unreadable", () => {
  const status = { address: "10.0.0.7", version: "1" };
  const good = { format: 1, state: "UP", status, roles: ["worker"], labels: { zone: "a" }, updatedAt: "now" };
  const bad = [{ format: 2 }, { roles: [{}] }, { labels: { a: { toString: 1 } } }, { status: null }];
  const values = [good, ...bad.map((change) => ({ ...good, ...change })), null].map((each) =>
    JSON.stringify(each),
  );
  const state = stateWith([...values, "{"].map((value, at) => [`_curator/main/nodes/n${at}`, value]));
  const { curator, rows } = nodePage(state, {}, undefined);
  expect([curator, rows[0].record.labels]).toEqual(["main", ["zone=a"]]);
  expect(rows.slice(1).map(({ record }) => record)).toEqual(Array(6).fill(null));
  expect(nodePage(state, { curator: "main" }, reader(["a"]))).toMatchObject({ curators: [], rows: [] });
});
