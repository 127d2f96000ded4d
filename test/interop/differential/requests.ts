// Random requests, valid and invalid. Keys, values and leases come from small sets, so that they collide.
import { KV, Lease } from "../../../src/protocol/generated/etcd_pb.js";

// With the sentinel there are at most 12 keys. Up to that many, Go's sort keeps ties in key order.
const KEYS = ["\0", "a", "a\0", "a/1", "a/2", "ab", "b", "c", "\x80", "\xff", "\xff\xff"];
const VALUES = ["", "0", "1", "10", "\xfe", "x".repeat(200)];
const LEASES = [1n, 2n, 3n, -4n, 2n ** 63n - 1n];
/** None ends while a test runs. */
const TTLS = [3600n, 86_400n, 9_000_000_000n];

export const bytes = (text) => Buffer.from(text, "latin1");

const operationsOf = ({ success, failure }) =>
  [...success, ...failure].flatMap(({ request }) =>
    request?.case === "requestTxn" ? operationsOf(request.value) : [request ?? {}],
  );

/** etcd 3.4 panics if a Txn deletes to the open end, then puts a deleted key and keeps its value or lease. */
function survivable(txn) {
  const operations = operationsOf(txn);
  if (operations.some((each) => each.case === "requestDeleteRange" && `${each.value.rangeEnd}` === "\0")) {
    for (const { value } of operations.filter((each) => each.case === "requestPut")) {
      value.ignoreValue = value.ignoreLease = undefined;
    }
  }
  return txn;
}

export class Requests {
  /** `store` has the current `revision` and the `compacted` one. */
  constructor(dice, store) {
    this.dice = dice;
    this.store = store;
  }

  /** Any unary request that leaves watches alone, as `[rpc, request]`. */
  unary() {
    return this.weighted([
      [20, () => [KV.method.range, this.range()]],
      [22, () => [KV.method.put, this.put()]],
      [4, () => [KV.method.deleteRange, this.deleteRange()]],
      [30, () => [KV.method.txn, survivable(this.txn())]],
      [1, () => [KV.method.txn, this.longTxn()]],
      [7, () => [Lease.method.leaseGrant, this.grant()]],
      [2, () => [Lease.method.leaseRevoke, { ID: this.lease() }]],
      [3, () => [Lease.method.leaseTimeToLive, { ID: this.lease(), keys: this.dice.chance(0.7) }]],
      [1, () => [Lease.method.leaseLeases, {}]],
    ]);
  }

  weighted(choices) {
    let left = this.dice.random() * choices.reduce((sum, [weight]) => sum + weight, 0);
    for (const [weight, make] of choices) {
      left -= weight;
      if (left < 0) return make();
    }
    throw new RangeError("no choice has any weight");
  }

  /** A field's value, or nothing to leave it unset. */
  maybe(probability, make = () => true) {
    return this.dice.chance(probability) ? make() : undefined;
  }

  list(max, make) {
    return Array.from({ length: this.dice.integer(0, max) }, make);
  }

  key() {
    return bytes(this.dice.chance(0.01) ? "" : this.dice.pick(KEYS));
  }

  value() {
    return bytes(this.dice.pick(VALUES));
  }

  lease() {
    return this.dice.chance(0.05) ? 0n : this.dice.pick(LEASES);
  }

  span(rangeProbability, wholeWeight = 1) {
    if (!this.dice.chance(rangeProbability)) return { key: this.key() };
    return this.weighted([
      [wholeWeight, () => ({ key: bytes("\0"), rangeEnd: bytes("\0") })],
      [1, () => ({ key: this.key(), rangeEnd: bytes("\0") })],
      [2, () => ({ key: this.key(), rangeEnd: this.key() })],
    ]);
  }

  revision() {
    const { revision, compacted } = this.store;
    const near = (at) => at + BigInt(this.dice.integer(-1, 1));
    return this.weighted([
      [10, () => compacted + BigInt(this.dice.integer(0, Number(revision - compacted)))],
      [3, () => near(revision)],
      [2, () => near(compacted)],
      [1, () => this.dice.pick([-1n, revision + 5n, 2n ** 63n - 1n, -(2n ** 63n)])],
    ]);
  }

  range() {
    const bound = () => this.maybe(0.1, () => this.revision());
    return {
      ...this.span(0.85, 3),
      limit: this.maybe(0.4, () => this.dice.pick([1n, 1n, 2n, 3n, 50n, -1n, 2n ** 62n])),
      revision: this.maybe(0.25, () => this.revision()),
      sortOrder: this.maybe(0.8, () => this.dice.integer(0, 2)),
      sortTarget: this.maybe(0.8, () => this.dice.integer(0, 4)),
      serializable: this.maybe(0.3),
      keysOnly: this.maybe(0.2),
      countOnly: this.maybe(0.1),
      minModRevision: bound(),
      maxModRevision: bound(),
      minCreateRevision: bound(),
      maxCreateRevision: bound(),
    };
  }

  put() {
    const [ignoreValue, ignoreLease] = [this.maybe(0.08), this.maybe(0.08)];
    return {
      key: this.key(),
      value: this.maybe(ignoreValue ? 0.15 : 1, () => this.value()),
      lease: this.maybe(ignoreLease ? 0.15 : 0.25, () => this.lease()),
      prevKv: this.maybe(0.5),
      ignoreValue,
      ignoreLease,
    };
  }

  deleteRange() {
    return { ...this.span(0.3), prevKv: this.maybe(0.5) };
  }

  compare() {
    const operands = [
      () => ({ case: "version", value: BigInt(this.dice.integer(0, 3)) }),
      () => ({ case: "createRevision", value: this.dice.chance(0.3) ? 0n : this.revision() }),
      () => ({ case: "modRevision", value: this.dice.chance(0.3) ? 0n : this.revision() }),
      () => ({ case: "value", value: this.value() }),
      () => ({ case: "lease", value: this.dice.chance(0.3) ? 0n : this.lease() }),
    ];
    // Now and then an enum is out of range, or the operand is missing or does not fit the target.
    const target = this.dice.integer(0, this.dice.chance(0.05) ? 5 : 4);
    const operand =
      this.maybe(0.9, () => operands[target]) ?? this.maybe(0.5, () => this.dice.pick(operands));
    const result = this.dice.integer(0, this.dice.chance(0.05) ? 4 : 3);
    return { ...this.span(0.2), result, target, targetUnion: operand?.() };
  }

  txn(depth = 0) {
    const operation = () => ({
      request: this.weighted([
        [30, () => ({ case: "requestRange", value: this.range() })],
        [30, () => ({ case: "requestPut", value: this.put() })],
        [12, () => ({ case: "requestDeleteRange", value: this.deleteRange() })],
        [depth < 3 ? 15 : 0, () => ({ case: "requestTxn", value: this.txn(depth + 1) })],
        [0.3, () => undefined],
      ]),
    });
    return {
      compare: this.list(2, () => this.compare()),
      success: this.list(depth === 0 ? 4 : 2, operation),
      failure: this.list(depth === 0 ? 3 : 2, operation),
    };
  }

  /** One whose lists, nested or not, come to just under, at or just over the limit of 128. */
  longTxn() {
    const txnOf = (length, ...others) => {
      const list = this.dice.pick(
        others.length > 0 ? ["success", "failure"] : ["compare", "success", "failure"],
      );
      const key = bytes("a");
      const filler = list === "compare" ? { key } : { request: { case: "requestRange", value: { key } } };
      return { [list]: [...others, ...Array(length - others.length).fill(filler)] };
    };
    const total = this.dice.integer(127, 129);
    if (this.dice.chance(0.4)) return txnOf(total);
    const outer = this.dice.integer(1, 126);
    return txnOf(outer, { request: { case: "requestTxn", value: txnOf(total - outer) } });
  }

  grant() {
    const TTL = this.dice.chance(0.1)
      ? this.dice.pick([9_000_000_001n, 2n ** 63n - 1n])
      : this.dice.pick(TTLS);
    return { ID: this.dice.pick(LEASES), TTL };
  }

  compact() {
    return { revision: this.revision(), physical: this.dice.chance(0.5) };
  }

  watchId() {
    return BigInt(this.dice.integer(0, 8));
  }

  createWatch() {
    return {
      ...this.span(0.7),
      startRevision: this.maybe(0.4, () => this.revision()),
      progressNotify: this.maybe(0.2),
      filters: this.maybe(0.3, () => this.list(2, () => this.dice.integer(0, 2))),
      prevKv: this.maybe(0.5),
      watchId: this.maybe(0.3, () => this.watchId()),
      fragment: this.maybe(0.2),
    };
  }
}
