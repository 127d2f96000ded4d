import { expect, test } from "vitest";
import { readOptions } from "./options.js";
import { changesMembers, FAULT_KINDS, scheduleOf } from "./schedule.js";

test.each([
  ["--duration 60", "not a duration"],
  ["--duration 25h", "--duration is from 1s to 24h"],
  ["--seed 1.5", "--seed is a whole number"],
  ["--rate 0", "--rate is a whole number"],
  ["--against consul", "tenure\n  etcd"],
  ["--faults kill,flood", '--faults cannot be "flood"'],
  ["--plant nothing", "forget a vote"],
  ["--out chaos", "is not empty"],
  ["--minutes 5", "usage: npm run chaos"],
])("%s is refused", (line, words) => {
  expect(() => readOptions(line.split(" "))).toThrow(words);
});

test("a leak is planted only in a run that is long enough to find it", () => {
  expect(() => readOptions(["--plant", "leak memory"])).toThrow("needs --duration 15m");
  expect(readOptions(["--plant", "leak memory", "--duration", "15m"]).planted).toEqual(["leak memory"]);
});

test("a seed fixes the schedule, which has every kind early, and one change of members at a time", () => {
  const roundsOf = (seed: number) => {
    const schedule = scheduleOf(seed, FAULT_KINDS);
    return Array.from({ length: 200 }, () => schedule.next().value);
  };
  const rounds = roundsOf(7);
  expect(rounds).toEqual(roundsOf(7));
  expect(rounds).not.toEqual(roundsOf(8));
  const leading = rounds.slice(0, FAULT_KINDS.length).map(([first]) => first.kind);
  expect(leading.sort()).toEqual([...FAULT_KINDS].sort());
  expect(Math.max(...rounds.map((round) => round.filter(({ kind }) => changesMembers(kind)).length))).toBe(1);
});
