import { expect, test } from "vitest";
import { checkExclusion, checkFencing, checkTokens, checkWatch, checkWrites } from "./history.js";

const change = (revision, key, value) => ({ revision: BigInt(revision), key, value });
const [a, b, other, gone] = [
  change(2, "k/a", "1"),
  change(3, "k/b", "2"),
  change(4, "x", "3"),
  change(5, "k/a", undefined),
];
const changes = [a, b, other, gone];

test("a write is in the store exactly as often as its client was told", () => {
  const check = (value, outcome, store = changes) =>
    checkWrites([{ client: "c", key: "k/a", value, outcome }], store);
  const twice = [...changes, change(6, "k/a", "1")];
  for (const [value, outcome] of [
    ["1", 2n],
    ["1", "unknown"],
    ["9", "unknown"],
    ["9", "refused"],
  ]) {
    expect(check(value, outcome)).toBeUndefined();
  }
  expect(check("9", 2n)).toMatch("acknowledged at revision 2, but the store has it at revisions []");
  expect(check("1", 3n)).toMatch("at revisions [2]");
  expect(check("2", 3n)).toMatch("at revisions []");
  expect(check("1", "refused")).toMatch("was refused");
  expect(check("1", 2n, twice)).toMatch("[2, 6]");
  expect(check("1", "unknown", twice)).toMatch("[2, 6]");
});

test("a watch may lag, but not skip, repeat, reorder or invent", () => {
  const check = (events, fromRevision = 2n) =>
    checkWatch({ client: "c", prefix: "k/", fromRevision, events }, changes);
  expect([check([]), check([a]), check([a, b, gone]), check([b, gone], 3n)]).toEqual(
    Array(4).fill(undefined),
  );
  expect(check([a, gone])).toMatch("saw delete k/a at revision 5 where put k/b=2 at revision 3 was due");
  for (const events of [[b], [a, a], [b, a], [a, b, other], [{ ...a, value: "9" }], [a, b, gone, gone]]) {
    expect(check(events)).toBeDefined();
  }
});

const tenure = (token, heldFromMs, heldUntilMs, name = "job") => ({
  client: "c",
  name,
  token,
  heldFromMs,
  heldUntilMs,
});

test("tenures of one name may not share an instant", () => {
  expect(checkExclusion([tenure(2n, 11, 20), tenure(1n, 0, 10), tenure(3n, 5, 15, "other")])).toBeUndefined();
  expect(checkExclusion([tenure(1n, 0, 10), tenure(2n, 10, 20)])).toMatch(
    "tenure 1 of job was still held at 10 ms",
  );
  expect(checkExclusion([tenure(2n, 5, 6), tenure(1n, 0, 10)])).toBeDefined();
});

test("tokens of one name only rise", () => {
  expect(checkTokens([tenure(7n, 2, 3), tenure(5n, 0, 1), tenure(1n, 4, 5, "other")])).toBeUndefined();
  expect(checkTokens([tenure(5n, 0, 1), tenure(4n, 2, 3)])).toMatch("tenure 4 of job came after");
  expect(checkTokens([tenure(5n, 0, 1), tenure(5n, 2, 3)])).toBeDefined();
});

test("a tenure's write may not land after a later tenure's", () => {
  const write = (token, revision, name = "job") => ({ name, token, revision });
  expect(
    checkFencing([write(2n, 9n), write(1n, 7n), write(1n, 8n), write(1n, 10n, "other")]),
  ).toBeUndefined();
  expect(checkFencing([write(1n, 9n), write(2n, 8n)])).toMatch("tenure 1 of job wrote at revision 9");
});
