import { expect, test } from "vitest";
import { marks } from "../../src/base/coverage.js";
import { Auth } from "../../src/protocol/generated/auth_pb.js";
import { TOKEN_TTL_MS } from "../authenticator.js";
import { simulate } from "../script.js";
import { begin, callsIn, passwordOf, prefix, READ, READWRITE } from "./auth.fixture.js";
import { every } from "./scenario.fixture.js";

const auth = { user: "ann", password: passwordOf("ann") };
const logins = () => marks.get("client: logged in again") ?? 0;
const failure = (world, promise) => world.settle(promise.then(expect.unreachable, (error) => error));

function follow(client, name) {
  const seen = { values: [], error: undefined };
  (async () => {
    for await (const { value } of client.kv.watch(name)) seen.values.push(value);
  })().catch((error) => Object.assign(seen, { error }));
  return seen;
}

test("a tenure and a watch outlive auth's start, expiries, a void token, failovers and a guesser", () =>
  simulate({}, async (world) => {
    const { root, enable } = callsIn(world);
    const { client } = await world.connect("holder", { auth });
    const lock = await world.settle(client.lock("ann/lock", { ttl: 5000 }));
    const seen = follow(client, "ann/k");
    await world.advance(100);
    await enable("ann");
    const guess = ({ run }) =>
      run && begin({ run }, Auth.method.authenticate, { name: "ann" }, { ":client-address": "holder" });
    await world.advance(3000);
    const stop = every(world, 100, () => world.machines.forEach(guess));
    const before = logins();
    const faults = [
      () => world.advance(TOKEN_TTL_MS),
      async () => {
        await world.advance(TOKEN_TTL_MS);
        for (const machine of world.machines) {
          machine.restart();
          await world.advance(1500);
        }
      },
      () => root("userChangePassword", { name: "ann", password: auth.password }),
      () => root("authDisable").then(() => root("authEnable")),
    ];
    const written = [];
    for (const [round, fault] of faults.entries()) {
      if (round === 2) {
        stop();
        await world.advance(2000);
      }
      await fault();
      await world.advance(6000);
      await world.settle(lock.kv.put("ann/k", `${round}`));
      written.push(`${round}`);
    }
    await world.advance(100);
    expect([lock.held, seen]).toEqual([true, { values: written, error: undefined }]);
    expect(logins() - before).toBeGreaterThanOrEqual(faults.length);
  }));

test("a burst that meets an expired token shares one login, and each write lands once", () =>
  simulate({ members: 1 }, async (world) => {
    await callsIn(world).enable("ann");
    const { client } = await world.connect("writer", { auth });
    await world.advance(TOKEN_TTL_MS);
    const before = logins();
    await world.settle(Promise.all(Array.from({ length: 300 }, () => client.kv.put("ann/k", "v"))));
    expect([logins() - before, (await world.settle(client.kv.get("ann/k"))).version]).toEqual([1, 300n]);
  }));

test("a write whose answer is lost is not sent again, though its token has become void", () =>
  simulate({ members: 1 }, async (world) => {
    const { root, enable } = callsIn(world);
    await enable("ann");
    const { client } = await world.connect("writer", { auth });
    const [connection] = world.connections;
    connection.stall("responses", 400);
    const outcome = client.kv.put("ann/k", "v").catch((error) => error);
    await world.until(() => world.ledger.changes.length === 1);
    await root("userChangePassword", { name: "ann", password: auth.password });
    connection.close();
    expect((await world.settle(outcome)).name).toBe("UnknownOutcomeError");
    expect((await world.settle(client.kv.get("ann/k"))).version).toBe(1n);
  }));

test("a withdrawn permission ends its tenure and no other, and a new password ends the rest", () =>
  simulate({ members: 1 }, async (world) => {
    const { root, enable, permit } = callsIn(world);
    await enable("ann");
    await permit("ann", READWRITE, prefix("extra/"));
    const { client } = await world.connect("holder", { auth });
    const [lost, kept] = await world.settle(
      Promise.all(["extra", "ann"].map((name) => client.lock(name, { ttl: 3000 }))),
    );
    await permit("ann", READ, prefix("extra/"));
    await world.advance(10_000);
    expect(lost.signal.reason.message).toContain(
      'permission denied for user "ann": it needs write on every key of the lease',
    );
    expect(kept.held).toBe(true);
    await root("userChangePassword", { name: "ann", password: "new" });
    await world.advance(1000);
    expect(kept.signal.reason.message).toContain('cannot log in as "ann"');
  }));

test("errors name the user and what it needs, and never the password", () =>
  simulate({ members: 1 }, async (world) => {
    await callsIn(world).enable("ann");
    const wrong = await failure(
      world,
      world.addClient("wrong", { auth: { user: "ann", password: "guess" } }).connect(),
    );
    expect(wrong).toMatchObject({
      name: "AuthError",
      kind: "login",
      message: 'cannot log in as "ann": there is no such user, or the password is wrong',
    });
    const { client: stranger } = await world.connect("stranger");
    expect(await failure(world, stranger.kv.put("k", "v"))).toMatchObject({
      kind: "login",
      message: expect.stringContaining("give a user and password"),
    });
    const { client } = await world.connect("ann", { auth });
    const needs = [
      [() => client.kv.get("k"), 'read on the key "k"'],
      [() => client.kv.list("bob/"), 'read on the prefix "bob/"'],
      [() => client.kv.put("k", "v"), 'write on the key "k"'],
      [() => client.lock("jobs"), 'readwrite on the prefix "jobs/"'],
      [
        () => client.kv.watch("k", { fromRevision: 1n })[Symbol.asyncIterator]().next(),
        'read on the key "k"',
      ],
    ];
    for (const [request, need] of needs) {
      const { kind, message } = await failure(world, request());
      expect([kind, message]).toEqual([
        "permission",
        expect.stringContaining(`user "ann": it needs ${need};`),
      ]);
    }
  }));
