// Short ways to write operations, and seeded random ones.
import { create } from "@bufbuild/protobuf";
import { CommandSchema } from "../protocol/generated/command_pb.js";
import { RangeRequestSchema } from "../protocol/generated/etcd_pb.js";
import { StateLoader } from "./loader.js";
import { Refusal } from "./refusal.js";

export const bytes = (text) => Buffer.from(text, "latin1");
export const text = (data) => Buffer.from(data).toString("latin1");
export const span = (key, end = "") => ({ key: bytes(key), rangeEnd: bytes(end) });

export const operation = (kind, value) =>
  create(CommandSchema, { operation: { case: kind, value } }).operation;
export const put = (key, value = "", more = {}) =>
  operation("put", { key: bytes(key), value: bytes(value), ...more });
export const remove = (key, end) => operation("deleteRange", span(key, end));
export const compact = (revision) => operation("compact", { revision: BigInt(revision) });
export const grant = (id, ttlSeconds = 10n) => operation("grantLease", { id, ttlSeconds });
export const range = (key, end, more = {}) => create(RangeRequestSchema, { ...span(key, end), ...more });

const STEPS = { put: "requestPut", deleteRange: "requestDeleteRange", txn: "requestTxn" };

/** An operation or a range request, as part of a transaction. */
export const step = (each) => ({
  request: each.case ? { case: STEPS[each.case], value: each.value } : { case: "requestRange", value: each },
});
export const txn = (...steps) => operation("txn", { success: steps.map(step) });

/** The result, or the reason for refusing. */
export function outcome(action) {
  try {
    return action();
  } catch (error) {
    if (error instanceof Refusal) return error.reason;
    throw error;
  }
}

export function load(chunks) {
  const loader = new StateLoader();
  for (const chunk of chunks) loader.add(chunk);
  return loader.finish();
}

export function sweepAll(state) {
  let slices = 1;
  while (state.sweep()) slices++;
  return slices;
}

export const KEYS = ["\0", "a", "a\0", "a/1", "a/2", "a/3", "ab", "b", "c", "\x80", "\xff", "\xff\xff"];

/** Requests over few keys and leases, so that they collide. Enums go one past the known values. */
export class Requests {
  constructor(dice, state) {
    this.dice = dice;
    this.state = state;
  }

  sometimes = (probability, value, otherwise) => (this.dice.chance(probability) ? value : otherwise);
  leaseId = () => this.dice.pick([1n, 2n, -3n]);
  value = () => bytes(this.dice.pick(["", "x", "y", "\xfe"]));
  revision = () => this.state().revision - BigInt(this.dice.integer(-1, this.dice.pick([3, 25])));
  span = () => span(this.dice.pick(KEYS), this.dice.pick(["", "", "\0", this.dice.pick(KEYS)]));
  several = (max, make) => Array.from({ length: this.dice.integer(0, max) }, make);

  range() {
    const { dice } = this;
    const bound = () => this.sometimes(0.1, this.revision(), 0n);
    return create(RangeRequestSchema, {
      ...this.span(),
      limit: BigInt(dice.integer(-1, 3)),
      revision: this.sometimes(0.4, this.revision(), 0n),
      sortOrder: dice.integer(0, 3),
      sortTarget: dice.integer(0, 5),
      keysOnly: dice.chance(0.2),
      countOnly: dice.chance(0.1),
      minModRevision: bound(),
      maxModRevision: bound(),
      minCreateRevision: bound(),
      maxCreateRevision: bound(),
    });
  }

  put() {
    const { dice } = this;
    const [ignoreValue, ignoreLease] = [dice.chance(0.1), dice.chance(0.1)];
    return put(dice.pick(KEYS), ignoreValue ? "" : text(this.value()), {
      lease: ignoreLease ? 0n : this.sometimes(0.3, this.leaseId(), 0n),
      prevKv: dice.chance(0.5),
      ignoreValue,
      ignoreLease,
    });
  }

  remove() {
    const keys = this.sometimes(0.3, this.span(), span(this.dice.pick(KEYS)));
    return operation("deleteRange", { ...keys, prevKv: this.dice.chance(0.5) });
  }

  compare() {
    const operands = [
      { case: "version", value: BigInt(this.dice.integer(0, 2)) },
      { case: "createRevision", value: this.sometimes(0.5, this.revision(), 0n) },
      { case: "modRevision", value: this.revision() },
      { case: "value", value: this.value() },
      { case: "lease", value: this.leaseId() },
    ];
    const target = this.dice.integer(0, 5);
    const targetUnion = this.sometimes(0.9, operands[target], this.dice.pick(operands));
    return { ...this.span(), result: this.dice.integer(0, 4), target, targetUnion };
  }

  txn(depth = 2) {
    const kinds = ["put", "put", "remove", "range", ...(depth > 0 ? ["txn"] : [])];
    const branch = () => this.several(3, () => step(this[this.dice.pick(kinds)](depth - 1)));
    return operation("txn", {
      compare: this.several(2, () => this.compare()),
      success: branch(),
      failure: branch(),
    });
  }

  operation() {
    const makers = [
      ...Array(5).fill(() => this.put()),
      ...Array(4).fill(() => this.txn()),
      () => this.remove(),
      () => compact(this.revision()),
      () => grant(this.leaseId()),
      () => this.sometimes(0.5, operation("revokeLease", { id: this.leaseId() }), grant(this.leaseId())),
    ];
    return this.dice.pick(makers)();
  }
}
