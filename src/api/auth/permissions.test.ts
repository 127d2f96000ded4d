import { expect, test } from "vitest";
import {
  BAD_TOKEN,
  callsIn,
  DENIED,
  key,
  NO_USER,
  open,
  prefix,
  READ,
  ROOT,
  WRITE,
} from "../../../sim/scenarios/auth.fixture.js";
import { simulate } from "../../../sim/script.js";
import { pathOf } from "../../../test/support/grpc.js";
import { Auth } from "../../protocol/generated/auth_pb.js";
import { Election } from "../../protocol/generated/election_pb.js";
import { Cluster, KV, Lease, Maintenance, Watch } from "../../protocol/generated/etcd_pb.js";
import { Health } from "../../protocol/generated/health_pb.js";
import { Library } from "../../protocol/generated/library_pb.js";
import { Lock } from "../../protocol/generated/lock_pb.js";
import { guardRoutes } from "../admin/guard.js";
import { Metrics } from "../admin/metrics.js";
import { adminRoutes } from "../admin/routes.js";
import { ConsulApi } from "../consul/index.js";
import { GATEWAY_ROUTES } from "../etcd/gateway/routes.js";
import { guardService } from "../etcd/guard.js";
import { dashboardRoutes } from "../ui/routes.js";
import { LEVELS } from "./permissions.js";

const RPCS = [KV, Watch, Lease, Cluster, Maintenance, Auth, Election, Lock, Health].flatMap(
  ({ methods }) => methods,
);
const { range, put, deleteRange, txn, compact } = KV.method;
const { leaseGrant, leaseRevoke, leaseKeepAlive, leaseTimeToLive, leaseLeases } = Lease.method;

/** Written out a second time, so that opening a route takes two decisions. */
const OPEN = ["Authenticate", "Check", "/health", "/livez", "/readyz", "/version", "/metrics"];
const FOR_ANY_USER = [
  "MemberList",
  "Status",
  "LeaseGrant",
  "LeaseTimeToLive",
  "/tenure/v1/status",
  "/tenure/v1/history",
  "/tenure/v1/init",
];

const watchOf = (value) => ({ requestUnion: { case: "createRequest", value } });
const lone = (script) =>
  simulate({ members: 1 }, async (world) => {
    const calls = callsIn(world);
    await calls.enable("ann", "bob");
    await script({ world, machine: world.machines[0], ...calls, ann: await calls.logIn("ann") });
  });

test("every method of the protocol is served, and every route has a declared permission", () =>
  lone(async ({ machine: { run, member } }) => {
    // The library's own refuse call by call, which sim/scenarios/short-cuts.test.ts shows.
    const methods = [...RPCS, ...Library.methods].map(pathOf).sort();
    expect([...run.service.keys()].sort()).toEqual(methods);
    expect(methods).toEqual(expect.arrayContaining([...GATEWAY_ROUTES.values()].map(pathOf)));
    const routes = adminRoutes(member, new Metrics(), run.authenticator).keys();
    const consul = new ConsulApi(member, run.authenticator, run).routes.map(([path]) => path);
    const dashboard = dashboardRoutes(member, run.authenticator, {
      requests: () => new Metrics().requests(),
    }).keys();
    expect([...LEVELS.keys()].sort()).toEqual([...methods, ...routes, ...dashboard, ...consul].sort());
  }));

test("a route with no declared permission is denied even to root", () =>
  lone(async ({ machine: { run, member } }) => {
    const unary = { kind: "unary", call: expect.unreachable };
    const stream = { kind: "stream", open: expect.unreachable };
    const service = guardService(member, run.authenticator, new Map(Object.entries({ unary, stream })));
    await expect(service.get("unary").call(new Uint8Array(), ROOT)).rejects.toThrow(DENIED);
    expect(() => service.get("stream").open({}, ROOT)).toThrow(DENIED);
    const routes = guardRoutes(
      member,
      run.authenticator,
      new Map([["/new", { method: "GET", answer: expect.unreachable }]]),
    );
    expect(await routes.get("/new").answer({}, ROOT)).toMatchObject({ status: 403 });
  }));

test("every method and route refuses strangers, and users who lack the permission, and nothing is logged", () =>
  lone(async ({ world, machine: { run, member }, call, ok, ann }) => {
    const { ID } = await ok(leaseGrant, { TTL: 600n }, ROOT);
    await ok(put, { ...key("bob/1"), lease: ID }, ROOT);
    const theirs = { ...key("bob/1"), name: Buffer.from("bob"), ID, lease: ID, revision: 1n };
    const requestFor = (rpc) => {
      if (rpc.parent === Auth) return { name: "bob", role: "bob", user: "bob" };
      if (rpc === Watch.method.watch) return watchOf(theirs);
      if (rpc === Maintenance.method.alarm) return { action: 2 };
      return { ...theirs, leader: { ...theirs, rev: 2n }, compare: [theirs] };
    };
    const callers = [
      [{}, NO_USER, 401],
      [{ token: `${ann.token.slice(0, -2)}xx` }, BAD_TOKEN, 401],
      [{ ":client-name": "nobody" }, DENIED, 403],
      [ann, DENIED, 403],
    ];
    const { lastIndex } = member.raft.log;
    for (const [metadata, text, status] of callers) {
      const passes = (name) => OPEN.includes(name) || (metadata === ann && FOR_ANY_USER.includes(name));
      for (const rpc of RPCS.filter(({ name, parent }) => !passes(name) && parent !== Health)) {
        const answer = await call(rpc, requestFor(rpc), metadata);
        expect(answer.cancelReason ?? answer, pathOf(rpc)).toContain(text);
      }
      for (const [path, route] of adminRoutes(member, new Metrics(), run.authenticator)) {
        const answer = await world.settle(route.answer({}, metadata));
        expect(answer.status, path).toBe(passes(path) ? 200 : status);
        if (answer.status === 403)
          expect(answer.body).toContain(metadata === ann ? "role root" : "there is none");
      }
    }
    expect(member.raft.log.lastIndex).toBe(lastIndex);
    await ok(Maintenance.method.alarm, {}, ann);
    await ok(Auth.method.userGet, { name: "ann" }, ann);
    await ok(Auth.method.roleGet, { role: "ann" }, ann);
  }));

test("each part of a request needs its permission, alone, in either branch and nested", () =>
  lone(async ({ world, call, ok, permit, ann }) => {
    await permit("ann", READ, prefix("r/"));
    await permit("ann", WRITE, prefix("w/"));
    const { ID: theirs } = await ok(leaseGrant, { TTL: 600n }, ROOT);
    await ok(put, { ...key("r/leased"), lease: theirs }, ROOT);
    const parts = [
      [range, prefix("r/"), true],
      [range, { ...prefix("r/"), serializable: true }, true],
      [range, { ...key("w/1"), serializable: true }, false],
      [range, { ...key("w/1"), countOnly: true }, false],
      [range, { ...key("r/"), rangeEnd: Buffer.from("r0\0") }, false],
      [range, { ...key("r/"), rangeEnd: Buffer.from("\0") }, false],
      [put, key("w/1"), true],
      [put, key("r/1"), false],
      [put, { ...key("w/1"), prevKv: true }, false],
      [put, { ...key("ann/1"), prevKv: true }, true],
      [put, { ...key("ann/1"), lease: theirs }, false],
      [deleteRange, prefix("w/"), true],
      [deleteRange, prefix("r/"), false],
      [deleteRange, { ...prefix("w/"), prevKv: true }, false],
    ];
    const nested = (value) => ({ success: [{ request: { case: "requestTxn", value } }] });
    const check = async (rpc, request, allowed) =>
      allowed
        ? ok(rpc, request, ann)
        : expect(
            await call(rpc, request, ann),
            JSON.stringify(request, (_, v) => (typeof v === "bigint" ? 0 : v)),
          ).toBe(DENIED);
    for (const [rpc, value, allowed] of parts) {
      const steps = [{ request: { case: `request${rpc.name}`, value } }];
      await check(rpc, value, allowed);
      for (const each of [{ success: steps }, { failure: steps }, nested(nested({ failure: steps }))])
        await check(txn, each, allowed);
    }
    for (const [keys, allowed] of [
      [prefix("r/"), true],
      [key("w/1"), false],
      [{ ...key("r/"), rangeEnd: Buffer.from("z") }, false],
    ]) {
      await check(txn, { compare: [keys] }, allowed);
      await check(txn, nested({ compare: [keys] }), allowed);
    }
    await permit("ann", WRITE, { ...key("\0"), rangeEnd: Buffer.from("\0") });
    const { revision } = world.ledger.state;
    await check(compact, { revision }, false);
    await ok(compact, { revision }, ROOT);
  }));

test("a lease is for those who may use every one of its keys", () =>
  lone(async ({ call, ok, permit, ann }) => {
    const { ID } = await ok(leaseGrant, { TTL: 600n }, ann);
    for (const name of ["ann/1", "z/1"]) await ok(put, { ...key(name), lease: ID }, ROOT);
    await permit("ann", WRITE, prefix("z/"));
    await ok(leaseKeepAlive, { ID }, ann);
    expect(await call(leaseTimeToLive, { ID, keys: true }, ann)).toBe(DENIED);
    expect(await call(leaseLeases, {}, ann)).toBe(DENIED);
    await permit("ann", READ, { ...key("bob/"), rangeEnd: Buffer.from("\0") });
    await ok(put, { ...key("bob/1"), lease: ID }, ROOT);
    expect((await ok(leaseTimeToLive, { ID, keys: true }, ann)).keys).toHaveLength(3);
    expect((await ok(leaseLeases, {}, ann)).leases).toHaveLength(1);
    for (const rpc of [leaseKeepAlive, leaseRevoke]) expect(await call(rpc, { ID }, ann)).toBe(DENIED);
    await ok(deleteRange, key("bob/1"), ROOT);
    await ok(leaseRevoke, { ID }, ann);
  }));

test.for([
  ["its permission is withdrawn", "roleRevokePermission", { role: "ann", ...prefix("ann/") }, DENIED],
  ["its role is taken", "userRevokeRole", { name: "ann", role: "ann" }, DENIED],
  ["its role is deleted", "roleDelete", { role: "ann" }, DENIED],
  ["the password changes", "userChangePassword", { name: "ann", password: "new" }, BAD_TOKEN],
  ["its user is deleted", "userDelete", { name: "ann" }, BAD_TOKEN],
])("a watch, an observer and a renewal stop when %s", ([, change, request, text]) =>
  lone(async ({ world, machine, ok, root, logIn, ann }) => {
    const { ID } = await ok(leaseGrant, { TTL: 600n }, ann);
    await ok(Election.method.campaign, { name: Buffer.from("ann"), lease: ID }, ann);
    const observer = open(machine, Election.method.observe, ann, { name: Buffer.from("ann") });
    const renewals = open(machine, leaseKeepAlive, ann, { ID });
    const watch = open(machine, Watch.method.watch, ann, watchOf(prefix("ann/")));
    const other = open(machine, Watch.method.watch, await logIn("bob"), watchOf(prefix("bob/")));
    await ok(put, key("ann/before"), ROOT);
    await root(change, request);
    for (const name of ["ann/after", "bob/after"]) await ok(put, key(name), ROOT);
    renewals.send({ ID });
    await world.advance(100);
    const seen = ({ responses }) =>
      responses.map(({ events, cancelReason }) => cancelReason || events.length);
    expect(seen(watch)).toEqual([0, 1, expect.stringContaining(text)]);
    expect(seen(other)).toEqual([0, 1]);
    expect([renewals.responses.length, renewals.ended]).toEqual([1, text]);
    expect([observer.responses.length, observer.ended]).toEqual([1, text]);
  }),
);

test("refused creates keep their place among the answers, and turning auth on ends strangers' watches", () =>
  lone(async ({ world, machine, root, ann }) => {
    const creates = ["ann/1", "bob/1", "ann/2"].map((name) => watchOf(key(name)));
    const watch = open(machine, Watch.method.watch, ann, ...creates);
    await world.advance(100);
    expect(watch.responses.map(({ watchId, cancelReason }) => [watchId, cancelReason])).toEqual([
      [0n, ""],
      [-1n, `rpc error: code = PermissionDenied desc = ${DENIED}`],
      [1n, ""],
    ]);
    await root("authDisable");
    const stranger = open(machine, Watch.method.watch, {}, creates[0]);
    await root("authEnable");
    await world.advance(100);
    expect(stranger.responses.map(({ canceled }) => canceled)).toEqual([false, true]);
    expect(watch.responses.at(-1).cancelReason).toContain(BAD_TOKEN);
  }));
