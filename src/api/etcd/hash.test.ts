import { fromBinary } from "@bufbuild/protobuf";
import { expect, test } from "vitest";
import { encode, pathOf } from "../../../test/support/grpc.js";
import { Maintenance } from "../../protocol/generated/etcd_pb.js";
import { compact, grant, put, remove, sweepAll, txn } from "../../state/state.fixture.js";
import { State } from "../../state/state.js";
import { HASHES_MAX, hashRoutes } from "./hash.js";

const { hash, hashKV, defragment } = Maintenance.method;

function memberWith(operations, betweenSlices = () => {}) {
  const state = new State();
  let index = 0;
  const apply = (operation) => state.apply(++index, operation);
  operations.forEach(apply);
  const soon = (callback) => {
    betweenSlices();
    setImmediate(callback);
  };
  const routes = new Map(hashRoutes({ id: 1n, clusterId: 2n, term: 3, state, clock: { soon } }));
  const call = async (rpc, request = {}) =>
    fromBinary(rpc.output, (await routes.get(pathOf(rpc)).call(encode(rpc, request), {}))());
  return { state, apply, call, at: async (revision) => (await call(hashKV, { revision })).hash };
}

test("the hash at a revision is the same after later writes and compactions", async () => {
  const writes = [
    ...[put("a", "1"), put("b", "1"), put("a", "2"), remove("b"), put("b", "2")],
    ...[txn(put("c", "1"), remove("a")), txn(put("c", "2"), put("c", "3")), remove("a", "z")],
  ];
  const member = memberWith([]);
  const hashes = new Map();
  for (const write of writes) {
    member.apply(write);
    hashes.set(member.state.revision, await member.at(0n));
  }
  expect(new Set(hashes.values()).size).toBe(writes.length);
  for (const oldest of [...hashes.keys()]) {
    for (const [revision, expected] of hashes) expect(await member.at(revision)).toBe(expected);
    member.apply(compact(oldest));
    sweepAll(member.state);
    hashes.delete(oldest);
  }
});

test("every part of a key counts", async () => {
  const stores = [
    [put("ab", "c")],
    [put("a", "bc")],
    [put("ab", "d")],
    [put("ab", "\xe3")],
    [grant(7n), put("ab", "c", { lease: 7n })],
    [put("ab", "c"), put("ab", "c")],
    [put("x"), txn(remove("x"), put("ab", "c"))],
    [txn(put("a", "1"), put("b", "2"))],
    [txn(put("a", "2"), put("b", "1"))],
  ];
  const hashes = await Promise.all(stores.map((writes) => memberWith(writes).at(0n)));
  expect(new Set(hashes).size).toBe(stores.length);
});

test("the member works between slices, and the hash does not notice", async () => {
  const writes = Array.from({ length: 50 }, (_, n) => put(`k${n}`, "v".repeat(50_000)));
  let slices = 0;
  const member = memberWith(writes, () => {
    member.apply(put(`k${49 - slices++}`, "changed"));
    member.apply(compact(member.state.revision));
    sweepAll(member.state);
  });
  member.apply(remove("k7"));
  expect(await member.at(51n)).toBe(await memberWith(writes).at(0n));
  expect(slices).toBeGreaterThan(10);
});

test("revisions, errors and the queue's bound", async () => {
  const member = memberWith([put("a"), put("b"), put("c")]);
  const fields = { header: { revision: 4n }, compactRevision: -1n, hashRevision: 3n };
  expect(await member.call(hashKV, { revision: 3n })).toMatchObject(fields);
  member.apply(compact(3));
  await expect(member.at(3n)).rejects.toThrow("etcdserver: mvcc: required revision has been compacted");
  await expect(member.at(5n)).rejects.toThrow("etcdserver: mvcc: required revision is a future revision");

  const burst = await Promise.allSettled(Array.from({ length: HASHES_MAX + 1 }, () => member.at(0n)));
  expect(burst.flatMap(({ reason }) => reason?.message ?? [])).toEqual(["etcdserver: too many requests"]);
  expect((await member.call(hash)).hash).toBe(await member.at(4n));
  expect((await member.call(defragment)).header.revision).toBe(4n);
});
