// The Election, Lock and Health services. test/interop/ compares their answers with etcd's.
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { type ServerProcess, startServer } from "../harness/servers.js";
import { until } from "../harness/until.js";
import { awaitTurn, join } from "../src/api/etcd/lock-queue.js";
import { deferred } from "../src/base/deferred.js";
import { connect } from "../src/client/index.js";
import { Election } from "../src/protocol/generated/election_pb.js";
import { KV, Lease } from "../src/protocol/generated/etcd_pb.js";
import { Health } from "../src/protocol/generated/health_pb.js";
import { Lock } from "../src/protocol/generated/lock_pb.js";
import { base64, openJson } from "./support/gateway.js";
import { dial } from "./support/grpc.js";
import { call, freeUrl, keysUnder, prepared } from "./support/members.js";

let server: ServerProcess;
beforeAll(async () => {
  server = await startServer("tenure");
});
afterAll(() => server?.remove());

const bytes = (text) => Buffer.from(text);
const grant = async (TTL = 600n) => (await call(server, Lease.method.leaseGrant, { TTL })).response.ID;
const queued = (name, count) => until(async () => (await keysUnder(server, name)).size === count);

function open(rpc, request, on = server) {
  const client = dial(on.url);
  onTestFinished(client.close);
  const stream = client.open(rpc);
  stream.send(request);
  stream.stream.end();
  return { ...stream, leave: client.close };
}

/** Names are one letter each, so that `keysUnder` finds their queues. */
async function contend(name, place, lease = undefined) {
  const waiter = open(Lock.method.lock, { name: bytes(name), lease: lease ?? (await grant()) });
  await queued(name, place);
  return waiter;
}

const unlock = ({ key }) => call(server, Lock.method.unlock, { key });

test("a waiter whose lease runs out fails while the lock is still held, and the next one gets it", async () => {
  const holder = await (await contend("a", 1)).next();
  const lapsing = open(Lock.method.lock, { name: bytes("a"), lease: await grant(2n) });
  expect(await lapsing.ended).toEqual({ status: 2, text: "mutex: session is expired" });
  const next = await contend("a", 2);
  await unlock(holder);
  expect((await next.next()).header.revision).toBeGreaterThan(holder.header.revision);
});

test("a waiter whose key goes in the same step as the holder's is not told that it won", async () => {
  await (await contend("b", 1)).next();
  const waiter = open(Election.method.campaign, { name: bytes("b"), lease: await grant() });
  await queued("b", 2);
  await call(server, KV.method.deleteRange, { key: bytes("b"), rangeEnd: bytes("c") });
  expect(await waiter.ended).toEqual({ status: 2, text: "mutex: session is expired" });
});

test("a waiter that leaves, by gRPC or HTTP, takes its key, and lets nobody past the holder", async () => {
  const holder = await (await contend("c", 1)).next();
  const byGrpc = await contend("c", 2);
  const byHttp = openJson(server, "lock/lock", { name: base64("c"), lease: `${await grant()}` });
  await queued("c", 3);
  const last = await contend("c", 4);
  byGrpc.leave();
  byHttp.close();
  await queued("c", 2);
  const released = (await unlock(holder)).response.header.revision;
  expect((await last.next()).header.revision).toBe(released);
});

test("a call that is given up never takes away the lock that its repeat was granted", async () => {
  const holder = await (await contend("f", 1)).next();
  const lease = await grant();
  const withdrawn = deferred();
  // The first call runs here, so that its withdrawal can be held up until the repeat has won.
  const store = {
    nextChange: () => Promise.reject(new Error("given up")),
    async call(rpc, request) {
      const withdraws = request.success[0].request.case === "requestDeleteRange";
      if (withdraws)
        await Promise.all([open(Lock.method.lock, { name: bytes("f"), lease }).next(), unlock(holder)]);
      const { response } = await call(server, rpc, request);
      if (withdraws) withdrawn.resolve();
      return response;
    },
    get patient() {
      return this;
    },
  };
  await expect(awaitTurn(store, await join(store, bytes("f"), lease, bytes("")))).rejects.toThrow("given up");
  await withdrawn.promise;
  expect([...(await keysUnder(server, "f")).keys()]).toEqual([`f/${lease.toString(16)}`]);
});

test("the library and the service wait for each other, and tokens rise", async () => {
  const client = await connect(server.url);
  onTestFinished(() => client.close());
  const first = await client.lock("d", { ttl: 600_000 });
  const theirs = open(Election.method.campaign, {
    name: bytes("d"),
    lease: await grant(),
    value: bytes("v"),
  });
  await queued("d", 2);
  const last = client.lock("d", { ttl: 600_000 });
  await queued("d", 3);
  expect(`${Buffer.from((await open(Election.method.leader, { name: bytes("d") }).next()).kv.key)}`).toBe(
    first.key,
  );
  await first.release();
  const { leader } = await theirs.next();
  expect(await client.election("d").leader()).toMatchObject({ value: "v", token: leader.rev });
  await call(server, Election.method.resign, { leader });
  expect([first.token < leader.rev, leader.rev < (await last).token]).toEqual([true, true]);
});

test("an observer hears every value of each leader, and a proclaim with no lease keeps the key's", async () => {
  const name = bytes("e");
  const observer = open(Election.method.observe, { name });
  const heard = async () => `${Buffer.from((await observer.next()).kv.value)}`;
  const { leader } = await open(Election.method.campaign, { name, value: bytes("1") }).next();
  expect(await heard()).toBe("1");
  open(Election.method.campaign, { name, value: bytes("next") });
  await queued("e", 2);
  for (const value of ["2", "3", "4"]) {
    await call(server, Election.method.proclaim, { leader: { ...leader, lease: 0n }, value: bytes(value) });
  }
  await call(server, Lease.method.leaseRevoke, { ID: leader.lease });
  expect([await heard(), await heard(), await heard(), await heard()]).toEqual(["2", "3", "4", "next"]);
  expect((await call(server, Election.method.proclaim, { leader })).text).toBe("election: not leader");
});

test("gRPC's health check says whether the member can serve", async () => {
  expect((await call(server, Health.method.check)).response.status).toBe(1);
  expect(await call(server, Health.method.check, { service: "x" })).toMatchObject({ status: 5 });
  expect((await open(Health.method.watch, { service: "x" }).next()).status).toBe(3);

  const [a, b] = [await freeUrl(), await freeUrl()];
  const flags = ["--initial-cluster", `a=${a},b=${b}`];
  const [first, second] = [await prepared("a", flags, a), await prepared("b", flags, b)];
  first.spawn();
  await until(() => first.output.includes("listening"));
  const watch = open(Health.method.watch, {}, first);
  expect((await watch.next()).status).toBe(2);
  await second.start();
  expect((await watch.next()).status).toBe(1);
});
