import { expect, test } from "vitest";
import { Metrics } from "../../src/api/admin/metrics.js";
import { adminRoutes } from "../../src/api/admin/routes.js";
import { FAILURE_PERIOD_MS, FAILURES_BURST } from "../../src/api/auth/failure-limiter.js";
import { LANE_WAITING_MAX, WAITING_MAX } from "../../src/api/auth/hash-queue.js";
import { STATUS_PATH } from "../../src/protocol/admin.js";
import { Auth } from "../../src/protocol/generated/auth_pb.js";
import { Cluster, KV, Lease, Maintenance } from "../../src/protocol/generated/etcd_pb.js";
import { Lock } from "../../src/protocol/generated/lock_pb.js";
import { LAST_TOKEN } from "../../src/protocol/login.js";
import { HASH_MS, TOKEN_TTL_MS } from "../authenticator.js";
import { alter } from "../corruption.js";
import { simulate } from "../script.js";
import {
  BAD_TOKEN,
  begin,
  callsIn,
  DENIED,
  key,
  NO_USER,
  open,
  passwordOf,
  prefix,
  ROOT,
  TOO_MANY,
  WRONG,
} from "./auth.fixture.js";
import { evidenceOf, repaired } from "./divergence.fixture.js";
import { install } from "./membership.fixture.js";
import { hold, logged } from "./scenario.fixture.js";

const { range, put } = KV.method;
const { authenticate } = Auth.method;
const stale = (name) => ({ ...key(name), serializable: true });
const digests = (world) =>
  new Set([...world.machines.map(({ member }) => member.state.digest), world.ledger.state.digest]);

/** Keeps the log from a follower, which notices nothing yet. */
const lag = (world, follower) => hold(world, ({ to, kind }) => to === follower && kind === "append");

// In etcd a restarted member replayed a change of auth, and then refused writes that the others applied.
test.for([
  ["its log", {}],
  ["a snapshot", { snapshotAfterBytes: 1, logKeptBytes: 1 }],
])("a member that restarts from %s after each change judges writes as the others do", ([, settings]) =>
  simulate({ settings }, async (world) => {
    const { call, ok, root, logIn, enable, withdraw, permit } = callsIn(world);
    await enable("ann");
    const ann = await logIn("ann");
    const changes = [
      [() => root("roleAdd", { name: "spare" }), undefined],
      [() => withdraw("ann", prefix("ann/")), DENIED],
      [() => permit("ann", 2, prefix("ann/")), undefined],
      [() => root("userChangePassword", { name: "ann", password: "new" }), BAD_TOKEN],
    ];
    for (const [round, [change, refusal]] of changes.entries()) {
      await change();
      world.machines[round % 3].restart();
      await world.converge();
      for (const via of world.machines) {
        if (refusal) expect(await call(put, key("ann/k"), ann, via)).toBe(refusal);
        else await ok(put, key("ann/k"), ann, via);
      }
      await world.converge();
      expect(digests(world).size).toBe(1);
    }
  }),
);

test("a member whose users differ is found by the scrub and repaired, and its evidence holds no secret", () =>
  simulate({ settings: { scrubIntervalMs: 1000 } }, async (world) => {
    const { call, logIn, enable } = callsIn(world);
    await enable("ann");
    const ann = await logIn("ann");
    const [follower] = world.others(await world.leader());
    const user = follower.member.state.auth.user("ann");
    alter(world, follower.run, user, { roles: ["root"] }, "a user's roles");
    await repaired(world, follower, 1, 10_000);
    await world.advance(500);
    expect(await call(range, stale("k"), ann, follower)).toBe(DENIED);
    const evidence = ["report", "state"].map((word) => evidenceOf(world, follower, word));
    const written = JSON.stringify(evidence) + world.timeline.format();
    const { hash, tokenKey } = user.password;
    for (const secret of [hash, Buffer.from(tokenKey).toString("base64"), ann.token])
      expect(written).not.toContain(secret);
  }));

// In etcd the leader logged an expiry with no credentials, which only the upgraded members refused.
test("with auth on, leases expire and history is compacted alike through a rolling upgrade", () =>
  simulate({ settings: { historyMaxBytes: 1 } }, async (world) => {
    const { ok, enable } = callsIn(world);
    await enable("ann");
    for (const machine of world.machines) {
      const { ID } = await ok(Lease.method.leaseGrant, { TTL: 2n }, ROOT);
      await ok(put, { ...key("ann/k"), lease: ID }, { ":client-name": "ann" });
      await install(world, machine, 2);
      await world.advance(4000);
      for (const via of world.machines) expect(await world.get("ann/k", { via })).toBeUndefined();
    }
    await world.converge();
    for (const { member } of world.machines) expect(member.state.compactRevision).toBeGreaterThan(1n);
    expect(digests(world).size).toBe(1);
  }));

test("a member that lags lets nothing through that was forbidden earlier in the log", () =>
  simulate({}, async (world) => {
    const { ok, root, logIn, addUser, withdraw } = callsIn(world);
    for (const name of ["root", "ann"]) await addUser(name);
    await world.converge();
    const [follower, third] = world.others(await world.leader());
    const behind = async (change, attempts) => {
      await world.converge();
      const held = lag(world, follower);
      await change();
      const answers = attempts();
      await world.advance(50);
      held.release();
      return world.settle(Promise.all(answers));
    };
    const anonymous = () => [
      begin(follower, put, key("k")),
      begin(follower, range, key("k")),
      begin(follower, Auth.method.userAdd, { name: "intruder", options: { noPassword: true } }),
      begin(follower, Cluster.method.memberRemove, { ID: third.member.id }),
    ];
    const streams = [];
    const attempts = () => {
      streams.push(open(follower, Maintenance.method.snapshot, {}, {}));
      return anonymous();
    };
    expect(await behind(() => root("authEnable"), attempts)).toEqual(Array(4).fill(NO_USER));
    await world.advance(100);
    expect(streams.pop()).toMatchObject({ responses: [], ended: NO_USER });

    const ann = await logIn("ann");
    const { ID } = await ok(Lease.method.leaseGrant, { TTL: 60n }, ann);
    await ok(put, { ...key("ann/k"), lease: ID }, ann);
    const { renewedIndex } = world.ledger.state.lease(ID);
    const writes = () => {
      streams.push(open(follower, Lease.method.leaseKeepAlive, ann, { ID }));
      return [
        begin(follower, put, key("ann/k"), ann),
        begin(follower, Lease.method.leaseRevoke, { ID }, ann),
      ];
    };
    expect(await behind(() => withdraw("ann", prefix("ann/")), writes)).toEqual([DENIED, DENIED]);
    await world.converge();
    expect(streams.pop()).toMatchObject({ responses: [], ended: DENIED });
    expect(world.ledger.state.lease(ID).renewedIndex).toBe(renewedIndex);
    expect(digests(world).size).toBe(1);
  }));

test("a member that lags catches up before it judges a fresh token", () =>
  simulate({}, async (world) => {
    const { logIn, enable, addUser, withdraw } = callsIn(world);
    await enable("ann");
    const [follower] = world.others(await world.leader());
    const held = lag(world, follower);
    await addUser("new");
    await withdraw("ann", prefix("ann/"));
    const [fresh, ann] = [await logIn("new"), await logIn("ann")];
    expect(follower.member.state.auth.user("new")).toBeUndefined();
    const answers = Promise.all([
      begin(follower, range, stale("new/k"), fresh),
      begin(follower, put, key("new/k"), fresh),
      begin(follower, range, stale("ann/k"), ann),
    ]);
    held.release();
    expect(await world.settle(answers)).toMatchObject([{ count: expect.anything() }, { header: {} }, DENIED]);
  }));

test("a token works on every member and through restarts, until it expires", () =>
  simulate({}, async (world) => {
    const { call, ok, logIn, enable } = callsIn(world);
    await enable("ann");
    const ann = await logIn("ann");
    const endMs = world.time.nowMs + TOKEN_TTL_MS;
    for (const machine of world.machines) machine.restart();
    await world.converge();
    const lease = async () => (await ok(Lease.method.leaseGrant, { TTL: 600n }, ann)).ID;
    const [name, first, second] = [Buffer.from("ann"), await lease(), await lease()];
    const held = await ok(Lock.method.lock, { name, lease: first }, ann);
    const waiter = open(world.machines[0], Lock.method.lock, ann, { name, lease: second });
    await world.advance(endMs - 500 - world.time.nowMs);
    for (const via of world.machines) await ok(put, key("ann/k"), ann, via);
    await world.advance(500);
    for (const via of world.machines) expect(await call(put, key("ann/k"), ann, via)).toBe(BAD_TOKEN);
    // What began in time goes on.
    await ok(Lock.method.unlock, held, ROOT);
    await world.until(() => waiter.responses.length === 1);
    await ok(Lease.method.leaseKeepAlive, { ID: second }, ann);
  }));

test("a token does not come back with a namesake, the same password, or auth itself", () =>
  simulate({ members: 1 }, async (world) => {
    const { call, ok, root, logIn, enable } = callsIn(world);
    await enable("ann");
    const same = { name: "ann", password: passwordOf("ann") };
    const rounds = [
      [["userChangePassword", same]],
      [["authDisable"], ["authEnable"]],
      [
        ["userDelete", same],
        ["userAdd", same],
      ],
    ];
    for (const changes of rounds) {
      const ann = await logIn("ann");
      await ok(Auth.method.userGet, same, ann);
      for (const change of changes) await root(...change);
      expect(await call(Auth.method.userGet, same, ann)).toBe(BAD_TOKEN);
    }
    const claims = (await logIn("ann")).token.replace(/^[^.]+/, Buffer.from("root").toString("base64url"));
    expect(await call(Auth.method.userGet, same, { token: claims })).toBe(BAD_TOKEN);
  }));

test("failed logins are limited alike for known and unknown names, and lock out nobody else", () =>
  simulate({ members: 1 }, async (world) => {
    const { call, ok, logIn, enable } = callsIn(world);
    await enable("ann", "bob");
    const { token } = await logIn("ann");
    const from = { ":client-address": "shared" };
    const guesses = async (name) => {
      const answers = [];
      for (let count = 0; count < FAILURES_BURST + 2; count++) {
        const startMs = world.time.nowMs;
        answers.push([
          await call(authenticate, { name, password: "guess" }, from),
          world.time.nowMs - startMs >= HASH_MS,
        ]);
      }
      return answers;
    };
    const expected = [...Array(FAILURES_BURST).fill([WRONG, true]), [TOO_MANY, false], [TOO_MANY, false]];
    expect(await guesses("unknown")).toEqual(expected);
    expect(await guesses("ann")).toEqual(expected);

    const right = (name) => ({ name, password: passwordOf(name) });
    expect(await call(authenticate, right("ann"), from)).toBe(TOO_MANY);
    const bobs = (await ok(authenticate, right("bob"), from)).token;
    expect(await call(authenticate, right("ann"), { ...from, [LAST_TOKEN]: bobs })).toBe(TOO_MANY);
    await ok(authenticate, right("ann"), { ...from, [LAST_TOKEN]: token });
    await ok(authenticate, right("ann"), { ":client-address": "another" });
    // Whoever knew only an earlier password is a stranger again.
    await callsIn(world).root("userChangePassword", right("ann"));
    expect(await call(authenticate, right("ann"), { ...from, [LAST_TOKEN]: token })).toBe(TOO_MANY);
    await world.advance(FAILURE_PERIOD_MS);
    await ok(authenticate, right("ann"), from);
    expect(logged(world, "a login failed")).toHaveLength(2 * FAILURES_BURST);
    for (const secret of ["guess", "secret of", token]) expect(logged(world, secret)).toEqual([]);
  }));

test("a flood of logins is bounded, and delays another source by a few hashes", () =>
  simulate({ members: 1 }, async (world) => {
    const { logIn, enable } = callsIn(world);
    await enable("ann");
    const [count, refused] = [6 * (LANE_WAITING_MAX + 10), []];
    const flood = Array.from({ length: count }, (_, n) =>
      begin(world.machines[0], authenticate, { name: `u${n}` }, { ":client-address": `${n % 6}` }).then(
        (answer) => refused.push(answer),
      ),
    );
    await world.advance(HASH_MS / 2);
    expect(refused).toEqual(Array(count - WAITING_MAX - 1).fill(TOO_MANY));
    const startMs = world.time.nowMs;
    await logIn("ann");
    expect(world.time.nowMs - startMs).toBeLessThan(9 * HASH_MS);
    await world.settle(Promise.all(flood), 11_000);
    await logIn("ann");
  }));

test("with no quorum a user can still log in and see the status, and a stranger cannot", () =>
  simulate({}, async (world) => {
    const { call, enable } = callsIn(world);
    await enable("ann");
    const [last, ...others] = world.machines;
    for (const machine of others) machine.crash();
    const status = adminRoutes(last.member, new Metrics(), last.run.authenticator).get(STATUS_PATH);
    const as = async (pair) =>
      (await world.settle(status.answer({}, pair && { authorization: `Basic ${btoa(pair)}` }))).status;
    expect([await as(`ann:${passwordOf("ann")}`), await as(undefined)]).toEqual([200, 401]);
    expect(await as("ann:guess")).not.toBe(200);
    expect(await call(authenticate, { name: "ann", password: "newer" }, {}, last)).toBe(
      "etcdserver: no leader",
    );
  }));
