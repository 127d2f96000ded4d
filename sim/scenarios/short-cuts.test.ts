// The library's batches and its waits on the server, which must change nothing but the speed.
import { expect, test } from "vitest";
import { batchRoute } from "../../src/api/etcd/batch.js";
import { marks } from "../../src/base/coverage.js";
import { BATCH_MAX_BYTES, BATCH_MAX_CALLS } from "../../src/protocol/batch.js";
import { KVMethods } from "../../src/protocol/generated/etcd_codec.js";
import { BatchedMethod, LibraryMethods } from "../../src/protocol/generated/library_codec.js";
import { Library } from "../../src/protocol/generated/library_pb.js";
import { simulate } from "../script.js";
import { BAD_TOKEN, callsIn, DENIED, key, NO_USER, open, passwordOf, TOO_MANY } from "./auth.fixture.js";

const { batch, awaitTurn } = Library.method;
const counter = (name) => {
  const before = marks.get(name) ?? 0;
  return () => (marks.get(name) ?? 0) - before;
};
const times = (count, make) => Array.from({ length: count }, (_, at) => make(at));
const put = (name) => ({ method: BatchedMethod.PUT, request: KVMethods.put.input.encode(key(name)) });
const outcomes = (world, promises) =>
  world.settle(
    Promise.all(
      promises.map((each) =>
        each.then(
          () => "ok",
          (error) => error.name,
        ),
      ),
    ),
  );

/** A client that has learnt that its member takes batches. */
async function batching(world, options) {
  const host = await world.connect("writer", options);
  await world.settle(Promise.all(times(2, () => host.client.kv.get("ann/none"))));
  await world.advance(100);
  return Object.assign(host, { kv: host.client.kv, batches: counter("client: sent a batch") });
}

test("a lone call goes alone, and writes that are made together share messages and keep their order", () =>
  simulate({ members: 1 }, async (world) => {
    const { kv, batches } = await batching(world);
    await world.settle(kv.put("k", "alone"));
    expect(batches()).toBe(0);
    const write = (at) => {
      if (at === 150) return kv.put("k", "x".repeat(BATCH_MAX_BYTES));
      return at % 3 === 1 ? kv.delete("k") : kv.put("k", `${at}`);
    };
    const revisions = (await world.settle(Promise.all(times(250, write)))).map(({ revision }) => revision);
    expect(revisions).toEqual(times(250, (at) => revisions[0] + BigInt(at)));
    expect(batches()).toBe(3);
  }));

test("each call of a batch is judged by itself, and a void token is mended", () =>
  simulate({ members: 1 }, async (world) => {
    const { enable, root, call } = callsIn(world);
    await enable("ann");
    const { kv, batches } = await batching(world, { auth: { user: "ann", password: passwordOf("ann") } });
    await root("userChangePassword", { name: "ann", password: passwordOf("ann") });
    const puts = ["ann/1", "ann/2", "bob/1", "ann/3"].map((name) => kv.put(name, ""));
    expect(await outcomes(world, puts)).toEqual(["ok", "ok", "AuthError", "ok"]);
    await expect(puts[2]).rejects.toThrow(/write on .*bob\/1/);
    expect(batches()).toBe(2);

    const { lastIndex } = world.machines[0].member.raft.log;
    const strangers = [
      [{}, NO_USER],
      [{ token: "x" }, BAD_TOKEN],
      [{ ":client-name": "nobody" }, DENIED],
    ];
    for (const [metadata, text] of strangers) {
      expect((await call(batch, { calls: [put("ann/1")] }, metadata)).results).toMatchObject([{ text }]);
      expect(await call(awaitTurn, { name: Buffer.from("ann"), ...key("ann/1"), token: 2n }, metadata)).toBe(
        text,
      );
    }
    expect(world.machines[0].member.raft.log.lastIndex).toBe(lastIndex);
  }));

test("when its member falls silent, a batch's writes have unknown outcomes and are not repeated, and its reads are", () =>
  simulate({}, async (world) => {
    const leader = await world.leader();
    const via = world.machines.find((each) => each !== leader);
    const { kv, batches } = await batching(world, { endpoints: [via, leader] });
    for (const connection of world.connections) connection.stall("responses", 60_000);
    const calls = [...times(4, (at) => kv.put(`k${at}`, "")), ...times(3, () => kv.get("k0"))];
    const settled = Promise.allSettled(calls);
    await world.advance(100);
    expect(batches()).toBe(2);
    await world.settle(settled);
    expect(await outcomes(world, calls)).toEqual([
      ...times(4, () => "UnknownOutcomeError"),
      "ok",
      "ok",
      "ok",
    ]);
    expect((await world.settle(kv.list("k"))).entries.map(({ version }) => version)).toEqual([
      1n,
      1n,
      1n,
      1n,
    ]);
  }));

test("a write that waits for its batch is not sent once it is aborted, or its tenure has ended", () =>
  simulate({ members: 1 }, async (world) => {
    const host = await batching(world);
    const tenure = await world.settle(host.client.lock("job", { ttl: 5000 }));
    const { kv } = host;
    const stop = new AbortController();
    const calls = [
      kv.put("k0", ""),
      kv.put("k1", "", { signal: stop.signal }),
      tenure.kv.put("k2", ""),
      kv.put("k3", ""),
    ];
    const settled = Promise.allSettled(calls);
    stop.abort();
    // To the client the lease is over, while the store would still take the write.
    host.clock.jumpWall(6000);
    await world.settle(settled);
    expect(await outcomes(world, calls)).toEqual(["ok", "UnknownOutcomeError", "TenureEndedError", "ok"]);
    expect((await world.settle(kv.list("k"))).entries.map(({ key }) => key)).toEqual(["k0", "k3"]);
  }));

test("reads whose answers do not fit in one message are made again alone", () =>
  simulate({ members: 1 }, async (world) => {
    const { kv } = await batching(world);
    await world.settle(kv.put("large", "x".repeat(2 ** 20)));
    const drops = counter("api: dropped answers of a batch");
    const entries = await world.settle(Promise.all(times(7, () => kv.get("large"))));
    expect([entries.map(({ value }) => value.length), drops()]).toEqual([times(7, () => 2 ** 20), 1]);
  }));

test("the reads of one batch share one slice, and the rest are made again alone", () =>
  simulate({ members: 1 }, async (world) => {
    const { kv } = await batching(world);
    await world.settle(Promise.all(times(200, (at) => kv.put(`k${at}`, ""))));
    const drops = counter("api: dropped answers of a batch");
    const list = async (count) => {
      const pages = await world.settle(Promise.all(times(count, () => kv.list("k"))));
      return [pages.every(({ entries }) => entries.length === 200), drops()];
    };
    expect(await list(4)).toEqual([true, 0]);
    expect(await list(100)).toEqual([true, 1]);
  }));

test("reads that use up a batch's slice do not make the library ask for a lease twice", () =>
  simulate({ members: 1 }, async (world) => {
    const { kv, client } = await batching(world);
    await world.settle(Promise.all(times(200, (at) => kv.put(`k${at}`, ""))));
    const drops = counter("api: dropped answers of a batch");
    await world.settle(
      Promise.all([...times(20, () => kv.list("k")), ...times(20, (at) => client.lock(`l${at}`))]),
    );
    const leases = [...(await world.leader()).member.state.leases()];
    expect([drops(), leases.length]).toEqual([1, 20]);
  }));

test("reads that fill a batch's response do not make the library ask for a lease twice", () =>
  simulate({ members: 1 }, async (world) => {
    const { kv, client } = await batching(world);
    await world.settle(kv.put("big", "v".repeat(2 ** 20)));
    const drops = counter("api: dropped answers of a batch");
    await world.settle(
      Promise.all([...times(6, () => kv.get("big")), ...times(20, (at) => client.lock(`l${at}`))]),
    );
    const leases = [...(await world.leader()).member.state.leases()];
    expect([drops(), leases.length]).toEqual([1, 20]);
  }));

test("a member bounds a batch, the calls in progress, and the answers that nobody takes", () =>
  simulate({ members: 1 }, async (world) => {
    const { call } = callsIn(world);
    for (const calls of [times(BATCH_MAX_CALLS + 1, () => put("k")), [put("k".repeat(BATCH_MAX_BYTES))]])
      expect(await call(batch, { calls }, {})).toContain("split it");
    const { input, output } = LibraryMethods.batch;
    const request = input.encode({
      calls: times(BATCH_MAX_CALLS, () => ({ method: BatchedMethod.RANGE, request: put("k").request })),
    });
    const [, method] = batchRoute(world.machines[0].run.service, 3 * BATCH_MAX_CALLS);
    const send = () => method.call(request, {});
    const begun = times(3, send);
    await expect(send()).rejects.toThrow(TOO_MANY);
    const replies = await world.settle(Promise.all(begun));
    await world.settle(send());
    const dropped = (reply) => output.decode(reply()).results.filter((each) => each.dropped).length;
    expect(replies.slice(0, 2).map(dropped)).toEqual([BATCH_MAX_CALLS, 0]);
    const { results } = await call(batch, { calls: [{ method: 99 }, put("k")] }, {});
    expect(results.map(({ text }) => text)).toEqual(["tenure: a batch cannot hold method 99", ""]);
  }));

test("waiters on the server win in order, past a nested name, one that left and a dead member", () =>
  simulate({}, async (world) => {
    const leader = await world.leader();
    const via = world.machines.find((each) => each !== leader);
    const { client } = await world.connect("contender", { endpoints: [via, leader] });
    const waits = counter("api: waited for a contender's turn");
    const held = [await world.settle(client.lock("job"))];
    const leaving = new AbortController();
    for (const [name, options] of [
      ["job"],
      ["job", { signal: leaving.signal }],
      ["job"],
      ["job/a"],
      ["job"],
    ]) {
      client.lock(name, options).then(
        (tenure) => name === "job" && held.push(tenure),
        () => {},
      );
      await world.advance(200);
    }
    expect(waits()).toBe(3);
    leaving.abort();
    for (const count of [1, 2, 3, 4]) {
      if (count === 2) via.crash();
      await world.advance(2000);
      expect(held).toHaveLength(count);
      await world.settle(held.at(-1).release());
    }
  }));

test("a waiter whose key goes in the same step as the holder's does not win", () =>
  simulate({ members: 1 }, async (world) => {
    const { client } = await world.connect("contender");
    await world.settle(client.lock("job"));
    const waiting = client.lock("job").catch((error) => error.name);
    await world.advance(200);
    const [holder, waiter] = (await world.settle(client.kv.list("job/"))).entries.sort((a, b) =>
      Number(a.createRevision - b.createRevision),
    );
    const request = { name: Buffer.from("job"), ...key(waiter.key), token: waiter.createRevision };
    const asking = open(world.machines[0], awaitTurn, {}, request);
    await world.advance(200);
    await world.settle(client.kv.transaction({ success: [{ delete: holder.key }, { delete: waiter.key }] }));
    await world.advance(200);
    expect([await waiting, asking.responses]).toMatchObject(["CandidacyEndedError", [{ first: false }]]);
  }));

test.each(["lapses", "is revoked"])(
  "a waiter on a member that is cut off does not win if its lease %s meanwhile",
  (fate) =>
    simulate({}, async (world) => {
      const leader = await world.leader();
      const [via] = world.others(leader);
      const { client } = await world.connect("holder", { endpoints: [leader] });
      const waiter = await world.connect("waiter", { endpoints: [via] });
      const held = await world.settle(client.lock("job"));
      const waits = counter("api: waited for a contender's turn");
      const waiting = waiter.client.lock("job", { ttl: fate === "lapses" ? 2000 : 60_000 });
      const outcome = waiting.catch((error) => error.name);
      await world.advance(200);
      expect(waits()).toBe(1);
      const { entries } = await world.settle(client.kv.list("job/"));
      const place = entries.find(({ createRevision }) => createRevision !== held.token);
      world.isolate(via);
      if (fate === "lapses") await world.advance(3000);
      else await world.revoke(BigInt(`0x${place.key.slice("job/".length)}`));
      await world.settle(held.release());
      await world.settle(client.lock("job"));
      world.heal();
      expect(await world.settle(outcome)).toBe("CandidacyEndedError");
    }),
);
