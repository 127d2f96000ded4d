import { expect, test, vi } from "vitest";
import { BTree } from "../base/btree.js";
import { Digest } from "./digest.js";
import { scrub } from "./scrub.js";
import { compact, grant, load, operation, put, remove, sweepAll } from "./state.fixture.js";
import { State } from "./state.js";

const OPERATIONS = [
  grant(7n),
  ...Array.from({ length: 100 }, (_, n) => put(`key/${n}`, `value ${n}`, { lease: n < 50 ? 7n : 0n })),
  put("key/1", "again"),
  compact(102),
  put("key/2", "later"),
  remove("key/3"),
  operation("advertise", { member: 9n, clientUrls: ["http://a"] }),
];

function build(operations = OPERATIONS) {
  const state = new State();
  for (const [at, each] of operations.entries()) if (each) state.apply(at + 1, each);
  return state;
}

function hashOf(state) {
  const digest = new Digest();
  for (const _ of scrub(state.freeze(), digest));
  return digest.bits;
}

/** The state's own trees, which it shows to nobody. */
function treesOf(state) {
  const clone = vi.spyOn(BTree.prototype, "clone");
  state.freeze();
  const [live, leased, replaced, leases] = clone.mock.contexts;
  clone.mockRestore();
  return { live, leased, replaced, leases };
}

test("neither hash depends on sweeping, nor on having come through a snapshot", () => {
  const [plain, swept] = [build(), build()];
  sweepAll(swept);
  const all = [plain, swept, load(plain.snapshot())];
  for (const state of all) state.apply(200, put("key/4", "next"));
  expect(new Set(all.map(hashOf)).size).toBe(1);
  expect(new Set(all.map(({ digest }) => digest)).size).toBe(1);
});

// Members of different releases compare them.
test("the hashes do not change", () => {
  expect([build().digest, hashOf(build())]).toMatchInlineSnapshot(`
    [
      560700066282161,
      3890476917525590141n,
    ]
  `);
});

test("the digest remembers any one entry that was skipped, though its effect is overwritten", () => {
  const operations = [
    put("k", "a"),
    put("k", "b"),
    grant(7n),
    operation("renewLeases", { ids: [7n] }),
    remove("k"),
  ];
  const digests = [-1, ...operations.keys()].map(
    (skipped) => build(operations.map((each, at) => at !== skipped && each)).digest,
  );
  expect(new Set(digests).size).toBe(operations.length + 1);
  expect(build(operations.with(0, put("k", "c"))).digest).not.toBe(digests[0]);
});

test("every bit of a text counts", () => {
  const text = "\x00\xff\x80abcdefgh";
  const seen = new Set([new Digest().text(text).value]);
  for (let bit = 0; bit < 8 * text.length; bit++) {
    const bytes = Buffer.from(text, "latin1");
    bytes[bit >> 3] ^= 1 << (bit & 7);
    seen.add(new Digest().text(bytes.toString("latin1")).value);
  }
  expect(seen.size).toBe(8 * text.length + 1);
});

const FAULTS = {
  "a value": ({ live }) => Object.assign(live.get("key/60"), { value: "value 61" }),
  "a revision": ({ live }) => live.get("key/60").createRevision--,
  "a replaced value": ({ replaced }) => Object.assign([...replaced.values()].at(-1), { value: "value 4" }),
  "a lease": ({ leases }) => leases.get(7n).ttlSeconds++,
  "a client URL": (_, state) => state.clientUrls(9n).fill("http://c"),
};
const HIDDEN_FAULTS = {
  "a key in a leaf of the tree": ({ live }) => live._root.children[0].keys.fill("key/-", 0, 1),
  "a key above the leaves": ({ live }) => live._root.keys.fill("key/0", 0, 1),
  "the index of leased keys": ({ leased }) => leased.delete(leased.minKey()),
  "the index of leases": ({ leases }) => leases._root.keys.fill(6n),
};

test.each(Object.entries({ ...FAULTS, ...HIDDEN_FAULTS }))("the scrub sees a fault in %s", (name, spoil) => {
  const state = build();
  spoil(treesOf(state), state);
  expect(hashOf(state)).not.toBe(hashOf(build()));
  const sameSnapshot = Buffer.concat([...state.snapshot()]).equals(Buffer.concat([...build().snapshot()]));
  expect(sameSnapshot).toBe(name in HIDDEN_FAULTS);
});
