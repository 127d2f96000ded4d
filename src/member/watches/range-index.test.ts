import { expect, test } from "vitest";
import { Dice } from "../../../sim/random.js";
import { RangeIndex } from "./range-index.js";

test("finds exactly the ranges around a key, as ranges come and go", () => {
  const dice = new Dice(1);
  const index = new RangeIndex();
  const ranges = new Map();
  for (let round = 0; round < 3000; round++) {
    const start = dice.integer(100, 200);
    const range = { start: `${start}`, end: `${start + dice.pick([1, 2, 5, 60])}` };
    const name = `${range.start}-${range.end}`;
    expect(index.get(range)).toBe(ranges.has(name) ? name : undefined);
    if (ranges.delete(name)) index.delete(range);
    else {
      index.add(range, name);
      ranges.set(name, range);
    }
    const key = `${dice.integer(100, 270)}`;
    const found = [];
    index.forEachAround(key, (each) => found.push(each));
    const around = [...ranges].filter(([, each]) => each.start <= key && key < each.end);
    expect(found).toEqual(around.map(([each]) => each).sort());
  }
});

test("stays shallow when ranges arrive in order, so a search reads few of them", () => {
  const index = new RangeIndex();
  let reads = 0;
  for (let start = 10_000; start < 20_000; start++) {
    const range = {
      end: `${start}0`,
      get start() {
        reads++;
        return `${start}/`;
      },
    };
    index.add(range, start);
  }
  reads = 0;
  const found = [];
  index.forEachAround("15000/key", (each) => found.push(each));
  expect(found).toEqual([15_000]);
  expect(reads).toBeLessThan(60);
});
