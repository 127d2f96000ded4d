// `rankOf` reads what its package keeps private, and members must agree on every count. Run this before moving the pin.
import { expect, test } from "vitest";
import { Dice } from "../../sim/random.js";
import { BTree, rankOf } from "./btree.js";

const KEYS = 3000;
/** Not the package's own order, so that a comparison that went missing shows. */
const descending = (a, b) => b - a;

test.each([4, undefined])(
  "ranks stay right as a tree and its clones grow and shrink (nodes of %s)",
  (nodeSize) => {
    const dice = new Dice(1);
    const tree = new BTree(undefined, descending, nodeSize);
    const held = new Set();
    const views = [[tree.clone(), new Set()]];
    for (const share of [0.9, 0.9, 0.5, 0.1, 0, 0, 0.9]) {
      for (let count = 0; count < KEYS; count++) {
        const key = dice.integer(0, KEYS - 1);
        if (dice.chance(share)) tree.set(key, held.add(key).size);
        else if (held.delete(key)) tree.delete(key);
        if (count % 1000 === 0) views.push([tree.clone(), new Set(held)]);
      }
    }
    expect(Math.max(...views.map(([view]) => view.height))).toBeGreaterThanOrEqual(2);
    for (const [view, keys] of [...views, [tree, held]]) {
      const wrong = [];
      for (let key = KEYS, before = 0; key >= -1; key--) {
        if (rankOf(view, key) !== before) wrong.push(key);
        if (keys.has(key)) before++;
      }
      expect(wrong).toEqual([]);
    }
  },
);
