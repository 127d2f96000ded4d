// What a lone, healthy server cannot be made to do: lose its leader, time out, or renew out of order.
// Everything else is tested on real servers, in test/.
import { setImmediate as settle } from "node:timers/promises";
import { fromBinary } from "@bufbuild/protobuf";
import { describe, expect, test, vi } from "vitest";
import { encode, pathOf } from "../../../test/support/grpc.js";
import { systemClock } from "../../base/clock.js";
import { DEFAULT_SETTINGS } from "../../member/settings.js";
import { Unavailable } from "../../member/unavailable.js";
import { Status } from "../../net/grpc.js";
import { Cluster, KV, Lease, Watch } from "../../protocol/generated/etcd_pb.js";
import { State } from "../../state/state.js";
import { Authenticator } from "../auth/authenticator.js";
import { etcdService } from "./index.js";
import { RENEWALS_MAX } from "./keep-alive.js";

const key = Buffer.from("key");
const HAS_LEADER = { hasleader: "true" };
const NO_LEADER = { status: Status.UNAVAILABLE, message: "etcdserver: no leader" };
const { leaseKeepAlive } = Lease.method;

function setUp(overrides = {}) {
  const listeners = new Set();
  const renewals = [];
  const member = {
    ...{ id: 1n, clusterId: 2n, term: 3, state: new State(), leaderless: false },
    settings: DEFAULT_SETTINGS,
    watches: { open: () => ({ close() {} }) },
    confirmRead: vi.fn(async () => {}),
    renew: () => new Promise((resolve, reject) => renewals.push({ resolve, reject })),
    leaseRemainingMs() {},
    members: () => [],
    onWithdrawn: () => () => {},
    onLeaderless(listener) {
      listeners.add(listener);
      return () => listeners.delete(listener);
    },
    ...overrides,
  };
  const service = etcdService(member, new Authenticator(member, { clock: systemClock }));
  const call = async (rpc, request, metadata = {}) =>
    (await service.get(pathOf(rpc)).call(encode(rpc, request), metadata))();
  const open = (rpc, metadata = {}) => {
    const sent = [];
    const send = (bytes) => sent.push(fromBinary(rpc.output, bytes)) && caller.room;
    const caller = { room: true, send, resume: vi.fn(), end: vi.fn() };
    const handler = service.get(pathOf(rpc)).open(caller, metadata);
    return { caller, handler, sent, receive: (request) => handler.receive(encode(rpc, request)) };
  };
  return { member, service, listeners, renewals, call, open };
}

test.each([
  ["no-leader", Status.UNAVAILABLE, "no leader"],
  ["overloaded", Status.RESOURCE_EXHAUSTED, "too many requests"],
  ["no-space", Status.RESOURCE_EXHAUSTED, "mvcc: database space exceeded"],
  ["timeout", Status.UNAVAILABLE, "request timed out"],
  ["leader-lost", Status.UNAVAILABLE, "request timed out, possibly due to previous leader failure"],
  ["stopped", Status.UNAVAILABLE, "server stopped"],
])("a write that fails with %s gets etcd's error", async (reason, status, text) => {
  const { call } = setUp({ write: () => Promise.reject(new Unavailable(reason)) });
  await expect(call(KV.method.put, { key })).rejects.toMatchObject({
    status,
    message: `etcdserver: ${text}`,
  });
});

test("a bug is not turned into a status", async () => {
  const bug = new TypeError("a bug");
  await expect(setUp({ write: () => Promise.reject(bug) }).call(KV.method.put, { key })).rejects.toBe(bug);
});

test("unknown fields do not reach the log", async () => {
  const write = vi.fn(async () => ({}));
  const future = Buffer.concat([encode(KV.method.put, { key }), Buffer.from([15 << 3, 1])]);
  expect(fromBinary(KV.method.put.input, future).$unknown).toHaveLength(1);
  await setUp({ write }).service.get(pathOf(KV.method.put)).call(future, {});
  expect(Buffer.from(encode(KV.method.put, write.mock.calls[0][0].value))).toEqual(future.subarray(0, -2));
});

test("a read is confirmed with a quorum unless it asks to be stale", async () => {
  const read = (serializable) => ({ request: { case: "requestRange", value: { key, serializable } } });
  const cases = [
    [KV.method.range, { key }, true],
    [KV.method.range, { key, serializable: true }, false],
    [KV.method.txn, { success: [read(true)], failure: [read(true)] }, false],
    [KV.method.txn, { success: [read(true)], failure: [read(false)] }, true],
    [KV.method.txn, { compare: [{ key }] }, true],
    [Lease.method.leaseTimeToLive, { ID: 1n }, true],
    [Lease.method.leaseLeases, {}, true],
    [Cluster.method.memberList, { linearizable: true }, true],
    [Cluster.method.memberList, {}, false],
  ];
  const { call } = setUp({ confirmRead: () => Promise.reject(new Unavailable("no-leader")) });
  for (const [rpc, request, confirmed] of cases) {
    if (confirmed) await expect(call(rpc, request)).rejects.toMatchObject(NO_LEADER);
    else await expect(call(rpc, request)).resolves.toBeInstanceOf(Uint8Array);
  }
});

describe("hasleader", () => {
  test("a leaderless member refuses the calls that carry it", async () => {
    const { call, open } = setUp({ leaderless: true });
    const stale = { key, serializable: true };
    await expect(call(KV.method.range, stale, HAS_LEADER)).rejects.toMatchObject(NO_LEADER);
    await expect(call(KV.method.range, stale)).resolves.toBeInstanceOf(Uint8Array);
    expect(() => open(Watch.method.watch, HAS_LEADER)).toThrow(NO_LEADER.message);
  });

  test.each([Watch.method.watch, leaseKeepAlive])("losing the leader ends a $name stream", (rpc) => {
    const { open, listeners } = setUp();
    const [strict, lenient] = [open(rpc, HAS_LEADER), open(rpc)];
    for (const listener of listeners) listener();
    expect(strict.caller.end.mock.calls).toMatchObject([[NO_LEADER]]);
    expect(lenient.caller.end).not.toHaveBeenCalled();
    strict.handler.close();
    expect(listeners.size).toBe(0);
  });
});

describe("keep-alive", () => {
  test("answers and a failure keep the order of the requests", async () => {
    const { open, renewals } = setUp();
    const { receive, sent, caller } = open(leaseKeepAlive);
    for (const ID of [1n, 2n, 3n, 4n]) receive({ ID });
    renewals[3].resolve(40);
    renewals[2].reject(new Unavailable("no-leader"));
    renewals[1].resolve(0);
    await settle();
    expect(sent).toEqual([]);
    expect(caller.end).not.toHaveBeenCalled();

    renewals[0].resolve(10);
    await settle();
    expect(sent.map(({ ID, TTL }) => `${ID}:${TTL}`)).toEqual(["1:10", "2:0"]);
    expect(caller.end.mock.calls).toMatchObject([[NO_LEADER]]);
  });

  test("a client that does not read its answers is not read either", async () => {
    const { open } = setUp({ renew: async () => 5 });
    const { receive, sent, caller, handler } = open(leaseKeepAlive);
    caller.room = false;
    let count = 1;
    for (; count < 2 * RENEWALS_MAX && receive({ ID: 1n }); count++) await settle();
    expect([count, sent.length]).toEqual([RENEWALS_MAX + 1, 1]);
    expect(caller.resume).not.toHaveBeenCalled();

    caller.room = true;
    handler.resume();
    await settle();
    expect(sent).toHaveLength(count);
    expect(caller.resume).toHaveBeenCalledOnce();
    handler.requestsEnded();
    expect(caller.end.mock.calls).toEqual([[undefined]]);
  });

  test("nothing is sent after the stream has closed", async () => {
    const { receive, sent, handler } = setUp({ renew: async () => 5 }).open(leaseKeepAlive);
    receive({ ID: 1n });
    handler.close();
    await settle();
    expect(sent).toEqual([]);
  });
});
