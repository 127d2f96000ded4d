// Members are real state machines here, so that a test decides exactly when each writes and compacts.
import { create } from "@bufbuild/protobuf";
import { expect, test } from "vitest";
import { toGrpcError } from "../../../api/etcd/errors.js";
import { hashKeys } from "../../../state/key-hash.js";
import { Refusal } from "../../../state/refusal.js";
import { compact, grant, put, txn } from "../../../state/state.fixture.js";
import { State } from "../../../state/state.js";
import { compare, compareLatest } from "./compare.js";
import { compareAll } from "./compare-all.js";
import { KEYS_LISTED_MAX } from "./difference-counter.js";
import { QUEUE_KEYS_MAX, QUEUES_MAX } from "./queue-finder.js";
import { readQueues } from "./queues.js";
import { sampleStatuses } from "./status-sample.js";

function sessionOf(onPause = () => {}) {
  let nowMs = 0;
  const pause = async (delayMs) => {
    nowMs += delayMs;
    onPause();
  };
  return { nowMs: () => nowMs, pause };
}

function memberOf(id, writes, overrides = {}) {
  const state = new State();
  let index = 0;
  const apply = (write) => state.apply(++index, write);
  writes.forEach(apply);
  const hashAt = (revision) => {
    if (revision <= state.compactRevision) throw new Refusal("compacted");
    const slices = hashKeys(state.freezeKeys(), Number(revision));
    for (let slice = slices.next(); ; slice = slices.next()) if (slice.done) return slice.value;
  };
  const answers = {
    Status: () => ({
      header: { revision: state.revision },
      leader: 1n,
      raftIndex: BigInt(index),
      raftAppliedIndex: BigInt(index),
    }),
    Range: (request) => state.range(request),
    HashKV: ({ revision }) => ({ hash: hashAt(revision), compactRevision: state.compactRevision }),
    LeaseTimeToLive: ({ ID }) => ({ grantedTTL: state.lease(ID) ? 10n : 0n }),
  };
  const calls = [];
  const call = async (rpc, request) => {
    calls.push(rpc.name);
    const answer = overrides[rpc.name] ?? answers[rpc.name];
    try {
      return create(rpc.output, answer(create(rpc.input, request), answers[rpc.name]));
    } catch (error) {
      throw toGrpcError(error);
    }
  };
  return { id, state, apply, calls, client: { endpoint: id, call } };
}

const refuse = (text) => () => {
  throw new Error(text);
};
const many = (count, value = "v") => Array.from({ length: count }, (_, n) => put(`k${1000 + n}`, value));
const keysOf = ({ keys }) => keys.map(({ key }) => key);

test("equal hashes settle it, at the revision of the one that lags", async () => {
  const members = [memberOf("a", many(9)), memberOf("b", many(5))];
  expect(await compare(sessionOf(), members, true)).toEqual({ revision: 6n, skipped: new Map() });
  expect(members[0].calls).not.toContain("Range");
});

test("one that lags hides no later difference among the others", async () => {
  const odd = many(9).with(7, put("k1007", "w"));
  const members = [memberOf("a", many(9)), memberOf("b", odd), memberOf("c", many(2))];
  const samples = await sampleStatuses(sessionOf(), members);
  const facts = members.map(({ id }) => ({ id, seen: { ...samples.get(id), version: "1" } }));
  const { differences } = await compareAll(sessionOf(), facts, members);
  expect([keysOf(differences), differences.splits]).toEqual([["k1007"], [[["a"], ["b"]]]]);
});

test("a hash that differs and cannot be read again is not taken for equal", async () => {
  let asked = 0;
  const HashKV = () => (asked++ === 0 ? { hash: 1 } : refuse("gone")());
  const members = [memberOf("a", many(5)), memberOf("b", many(5), { HashKV })];
  const { skipped } = await compare(sessionOf(), members, true);
  expect(Object.fromEntries(skipped)).toEqual({ b: expect.stringContaining("hashes differed") });
});

test("a difference is found wherever it lies among the pages", async () => {
  for (let n = 0; n < 100; n++) {
    const odd = many(100).with(n, put(`k${1000 + n}x`, "v"));
    const members = [memberOf("a", many(100)), memberOf("b", odd), memberOf("c", many(100))];
    const { differences } = await compare(sessionOf(), members, true);
    expect(keysOf(differences)).toEqual([`k${1000 + n}`, `k${1000 + n}x`]);
    expect(differences.splits).toEqual([[["a", "c"], ["b"]]]);
  }
});

test("all differences are counted, few are kept, and no value is", async () => {
  const members = [memberOf("a", many(300, "secret")), memberOf("b", many(300, "secreT"))];
  const { differences } = await compare(sessionOf(), members, true);
  expect([differences.count, differences.keys.length]).toEqual([300, KEYS_LISTED_MAX]);
  const held = { createRevision: 2n, modRevision: 2n, version: 1n, lease: 0n, valueBytes: 6 };
  expect(differences.keys[0].variants[0]).toEqual({ members: ["a"], held });
});

test("one that gives no hash is compared by its keys, through compactions and pages that are too large", async () => {
  let reads = 0;
  const Range = (request, read) => {
    if (++reads % 3 === 0)
      for (const each of members) [put("k1001"), compact(each.state.revision + 1n)].forEach(each.apply);
    if (request.limit > 20n) throw new Error("grpc: received message larger than max");
    return read(request);
  };
  const odd = many(200).with(199, put("k1199", "w"));
  const members = [memberOf("a", many(200)), memberOf("b", odd, { HashKV: refuse("a learner"), Range })];
  const { differences, skipped, revision } = await compare(sessionOf(), members, true);
  expect([keysOf(differences), skipped.size]).toEqual([["k1199"], 0]);
  expect(revision).toBeGreaterThan(205n);
});

test("hashes that differ with the compact revision or the release raise no alarm", async () => {
  const pair = (compactRevision) => [
    memberOf("a", many(5)),
    memberOf("b", many(5), { HashKV: () => ({ hash: 1, compactRevision }) }),
  ];
  expect((await compare(sessionOf(), pair(3n), true)).differences).toBeUndefined();
  expect((await compare(sessionOf(), pair(0n), false)).differences).toBeUndefined();
  expect((await compare(sessionOf(), pair(0n), true)).differences).toMatchObject({ basis: "history" });
});

test("one that is behind the others' compaction, or refuses, is left out and named", async () => {
  const ahead = [...many(9), compact(8)];
  const refusing = memberOf("d", ahead, { Range: refuse("quarantined"), HashKV: refuse("quarantined") });
  const members = [memberOf("a", ahead), memberOf("b", ahead), memberOf("c", many(2)), refusing];
  const { skipped, revision } = await compare(sessionOf(), members, true);
  expect(Object.fromEntries(skipped)).toEqual({ c: expect.stringContaining("compacted"), d: "quarantined" });
  expect(revision).toBe(10n);
  expect([...(await compare(sessionOf(), [members[0], refusing], true)).skipped.keys()]).toContain("d");
  expect([...(await compare(sessionOf(), [members[0]], true)).skipped.keys()]).toEqual(["a"]);
});

test("incident B: the keys that a member lacks show only at each one's latest revision", async () => {
  const members = [memberOf("a", many(3)), memberOf("b", many(5))];
  expect((await compare(sessionOf(), members, true)).differences).toBeUndefined();
  expect(keysOf(await compareLatest(sessionOf(), members))).toEqual(["k1003", "k1004"]);
});

test("a member gets a bounded time to catch up", async () => {
  const members = [memberOf("a", many(5)), memberOf("b", many(2)), memberOf("c", [])];
  const samples = await sampleStatuses(
    sessionOf(() => members[1].state.revision < 6n && members[1].apply(put("x"))),
    members,
  );
  expect([...samples.values()].map(({ early, late }) => `${early.indexMin}-${late.indexMin}`)).toEqual([
    "5-5",
    "2-5",
    "0-0",
  ]);
});

const contend = (name, lease, value = "") => [
  grant(lease),
  put(`${name}/${lease.toString(16)}`, value, { lease }),
];

test("queues are in order of creation, apart from nested names and from data", async () => {
  const { client } = memberOf("a", [
    ...[put("jobs/0"), put("users/1"), put("jobs-x"), put("stuck/694d7a5b2c3e4f01")],
    ...[
      ...contend("jobs", 0xfn, '{"id":"web-1","value":""}'),
      ...contend("jobs/a", 3n),
      ...contend("jobs", 2n),
    ],
    put("jobs/session", "", { lease: 2n }),
  ]);
  expect((await readQueues(sessionOf(), client, true)).list).toMatchObject([
    {
      name: "jobs",
      candidates: [{ id: "web-1" }, { key: "jobs/2", id: undefined }],
      leaseless: [{ key: "jobs/0" }],
    },
    { name: "jobs/a", candidateCount: 1, leaselessCount: 0 },
    { name: "stuck", candidateCount: 0, leaseless: [{ empty: true }] },
  ]);
});

test("queues are bounded in number and length, and a key that outlives its lease is noticed", async () => {
  const long = Array.from({ length: 30 }, (_, n) => contend("a", BigInt(100 - n)));
  const names = Array.from({ length: QUEUES_MAX + 4 }, (_, n) => put(`n${n}/64`, "", { lease: 100n }));
  const { client } = memberOf("a", [...long.flat(), txn(...names)], { LeaseTimeToLive: () => ({}) });
  const { list, omitted } = await readQueues(sessionOf(), client, true);
  expect([list.length, omitted, list[0].candidateCount, list[0].candidates.length]).toEqual([
    QUEUES_MAX,
    5,
    30,
    QUEUE_KEYS_MAX,
  ]);
  expect(list[0].candidates[0]).toMatchObject({ key: "a/64", orphaned: true });
});

test("data under a name does not hide a candidate that has no lease", async () => {
  const data = Array.from({ length: 20 }, (_, n) => put(`jobs/item-${n}`));
  const { client } = memberOf("a", [...data, ...contend("jobs", 1n), put("jobs/ff")]);
  const [{ leaseless, leaselessCount }] = (await readQueues(sessionOf(), client, true)).list;
  expect([leaseless[0].key, leaselessCount]).toEqual(["jobs/ff", 21]);
});
