// etcd's store at its most naive: a full copy of the keys for every revision, and no message types.
import { Refusal } from "./refusal.js";
import { bytes, text } from "./state.fixture.js";

const FIELDS = {
  sort: ["key", "version", "createRevision", "modRevision", "value"],
  compare: ["version", "createRevision", "modRevision", "value", "lease"],
};
const MISSING = { value: bytes(""), createRevision: 0n, modRevision: 0n, version: 0n, lease: 0n };

const order = (a, b) => (typeof a === "bigint" ? Math.sign(Number(a - b)) : Buffer.compare(a, b));

export function covers({ key, rangeEnd }, candidate) {
  if (rangeEnd.length === 0) return order(key, candidate) === 0;
  return order(key, candidate) <= 0 && (text(rangeEnd) === "\0" || order(candidate, rangeEnd) < 0);
}

/** Drops type names and absent fields, and makes bytes readable, so that answers can be compared. */
export function plain(value) {
  if (value instanceof Uint8Array) return text(value);
  if (Array.isArray(value)) return value.map(plain);
  if (typeof value !== "object") return value;
  if (value.$typeName === "etcdserverpb.ResponseHeader") return value.revision;
  const fields = Object.entries(value).filter(([name, field]) => name !== "$typeName" && field !== undefined);
  return Object.fromEntries(fields.map(([name, field]) => [name, plain(field)]));
}

export class Model {
  revision = 1n;
  compacted = -1n;
  leases = new Set();
  keysAt = new Map([[1n, []]]);
  /** Every event there has been, with its previous value. */
  events = [];

  apply({ case: kind, value }) {
    const [revision, eventCount] = [this.revision, this.events.length];
    this.next = revision + 1n;
    try {
      return this[kind](value) ?? { revision: this.revision };
    } catch (error) {
      [this.revision, this.events.length] = [revision, eventCount];
      throw error;
    }
  }

  find(request, revision = this.revision) {
    return this.keysAt.get(revision).filter((kv) => covers(request, kv.key));
  }

  change(kv) {
    const others = this.keysAt.get(this.revision).filter(({ key }) => order(key, kv.key) !== 0);
    this.revision = this.next;
    this.keysAt.set(this.next, kv.version ? [...others, kv].sort((a, b) => order(a.key, b.key)) : others);
    const [prevKv] = this.find({ key: kv.key, rangeEnd: [] }, this.next - 1n);
    this.events.push({
      type: kv.version ? 0 : 1,
      kv,
      prevKv: kv.createRevision === this.next ? undefined : prevKv,
    });
  }

  checkLease(id) {
    if (id !== 0n && !this.leases.has(id)) throw new Refusal("lease-not-found");
  }

  checkKey(request) {
    const [old] = this.find({ key: request.key, rangeEnd: [] });
    if (!old && (request.ignoreValue || request.ignoreLease)) throw new Refusal("key-not-found");
    return old;
  }

  checkRevision(revision) {
    if (revision > this.revision) throw new Refusal("future-revision");
    if (revision < this.compacted) throw new Refusal("compacted");
  }

  put(request) {
    this.checkLease(request.lease);
    const old = this.checkKey(request);
    this.change({
      key: request.key,
      value: request.ignoreValue ? old.value : request.value,
      lease: request.ignoreLease ? old.lease : request.lease,
      createRevision: old?.createRevision ?? this.next,
      modRevision: this.next,
      version: (old?.version ?? 0n) + 1n,
    });
    return { header: this.revision, prevKv: request.prevKv ? old : undefined };
  }

  deleteRange(request, found = this.find(request)) {
    for (const { key } of found) this.change({ ...MISSING, key, modRevision: this.next });
    return { header: this.revision, deleted: BigInt(found.length), prevKvs: request.prevKv ? found : [] };
  }

  range(request) {
    const { limit, sortOrder, minModRevision, maxModRevision, minCreateRevision, maxCreateRevision } =
      request;
    if (request.revision > 0n) this.checkRevision(request.revision);
    const all = this.find(request, request.revision > 0n ? request.revision : this.revision);
    const within = (value, min, max) => value >= min && (max === 0n || value <= max);
    let kvs = (request.countOnly ? [] : all)
      .filter((kv) => within(kv.modRevision, minModRevision, maxModRevision))
      .filter((kv) => within(kv.createRevision, minCreateRevision, maxCreateRevision));
    const filtered = minModRevision || maxModRevision || minCreateRevision || maxCreateRevision;
    if (limit > 0n && sortOrder === 0 && !filtered) kvs = kvs.slice(0, Number(limit) + 1);
    const field = FIELDS.sort[request.sortTarget] ?? "key";
    kvs.sort((a, b) => ([1, 1, -1][sortOrder] ?? 0) * order(a[field], b[field]));
    const more = limit > 0n && kvs.length > limit;
    if (more) kvs.length = Number(limit);
    if (request.keysOnly) kvs = kvs.map((kv) => ({ ...kv, value: bytes("") }));
    return { header: this.revision, kvs, more, count: BigInt(all.length) };
  }

  holds(compare) {
    const field = FIELDS.compare[compare.target];
    const found = this.find(compare);
    if (found.length === 0 && field === "value") return false;
    const operand = compare.targetUnion.case === field ? compare.targetUnion.value : MISSING[field];
    return (found.length ? found : [MISSING]).every((kv) => {
      const sign = field ? order(kv[field], operand) : 0;
      return [sign === 0, sign > 0, sign < 0, sign !== 0][compare.result] ?? true;
    });
  }

  txn(request) {
    const taken = [];
    const plan = (txn) => {
      const succeeded = txn.compare.every((compare) => this.holds(compare));
      const runs = (succeeded ? txn.success : txn.failure).map(({ request: { case: kind, value } }) => {
        taken.push({ kind, value });
        const method = { requestPut: "put", requestRange: "range", requestDeleteRange: "deleteRange" }[kind];
        const run = method ? () => this[method](value) : plan(value);
        return () => ({ response: { case: kind.replace("request", "response"), value: run() } });
      });
      return () => ({ header: 0n, succeeded, responses: runs.map((run) => run()) });
    };
    const run = plan(request);
    taken.forEach(({ kind, value }, index) => {
      if (kind !== "requestPut") return;
      const deletes = taken.slice(0, index).filter((each) => each.kind === "requestDeleteRange");
      const gone = deletes.some((each) => covers(each.value, value.key));
      this.checkKey(gone ? { ...value, key: bytes("never written") } : value);
      this.checkLease(value.lease);
    });
    for (const { kind, value } of taken)
      if (kind === "requestRange" && value.revision) this.checkRevision(value.revision);
    return { ...run(), header: this.revision };
  }

  compact({ revision }) {
    this.checkRevision(revision);
    if (revision === this.compacted) throw new Refusal("compacted");
    this.compacted = revision;
  }

  grantLease({ id }) {
    if (this.leases.has(id)) throw new Refusal("lease-exists");
    this.leases.add(id);
  }

  leaseKeys(id) {
    return this.keysAt.get(this.revision).filter((kv) => kv.lease === id);
  }

  revokeLease({ id }) {
    this.checkLease(id);
    this.deleteRange({}, this.leaseKeys(id));
    this.leases.delete(id);
  }
}
