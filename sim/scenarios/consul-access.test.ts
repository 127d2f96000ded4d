// Who may do what on Consul's API, and what etcd's clients cannot do to it.
import { expect, test } from "vitest";
import { KV, Lease } from "../../src/protocol/generated/etcd_pb.js";
import { TOKEN_TTL_MS } from "../authenticator.js";
import { simulate } from "../script.js";
import { callsIn, key, passwordOf, prefix, READ, ROOT } from "./auth.fixture.js";
import { apiOf, begin, consulIn } from "./consul.fixture.js";
import { restoreAll, save } from "./restore.fixture.js";

const basic = (user, password = passwordOf(user)) => ({
  authorization: `Basic ${btoa(`${user}:${password}`)}`,
});
const txn = (...steps) => steps.map(([Verb, Key, more]) => ({ KV: { Verb, Key, ...more } }));

const secured = (members, script) =>
  simulate({ members }, async (world) => {
    const etcd = callsIn(world);
    await etcd.enable("ann", "bob");
    const logIn = async (user) => {
      const { SecretID: token } = await consulIn(world, basic(user)).ok("POST acl/login");
      return { ...consulIn(world, { "x-consul-token": token }), token };
    };
    await script({
      world,
      etcd,
      ann: await logIn("ann"),
      bob: await logIn("bob"),
      root: consulIn(world, ROOT),
    });
  });

test("the two APIs' keys and locks are apart", () =>
  simulate({ members: 1 }, async (world) => {
    const [etcd, { ok, session, acquire, holderOf }] = [callsIn(world), consulIn(world)];
    const id = await session({ TTL: "10s" });
    await acquire("job", id);
    const everything = { ...key("\0"), rangeEnd: Buffer.from("\0") };
    expect((await etcd.ok(Lease.method.leaseLeases, {})).leases).toEqual([]);
    expect((await etcd.ok(KV.method.deleteRange, everything)).deleted).toBe(0n);
    const revision = await world.put("job", "etcd's", { lease: await world.grant(60) });
    await etcd.ok(KV.method.compact, { revision });
    expect(await holderOf("job")).toBe(id);
    await ok(`PUT session/destroy/${id}`);
    await ok("DELETE kv/?recurse");
    expect([await world.get("job"), world.machines[0].member.state.revision]).toEqual(["etcd's", revision]);
  }));

test("every route refuses strangers, and nothing is logged", () =>
  secured(1, async ({ world, ann }) => {
    const { lastIndex } = world.ledger;
    const forged = ann.token.replace(/\.\w+\./, `.${Buffer.from("root").toString("base64url")}.`);
    for (const metadata of [{}, { "x-consul-token": forged }, { "x-consul-token": "x" }, basic("root")]) {
      for (const [path, handlers] of apiOf(world, world.machines[0]).routes) {
        if (path === "/v1/acl/login") continue;
        for (const method of Object.keys(handlers)) {
          const line = `${method} ${path.slice(4).replace(/\/$/, "/x")}`;
          const { status } = await consulIn(world, metadata).ask(
            line,
            path === "/v1/txn" ? txn(["set", "x"]) : "",
          );
          expect(status, line).toBe(path.startsWith("/v1/status/") ? 200 : 403);
        }
      }
    }
    expect((await consulIn(world, basic("ann", "wrong")).ask("POST acl/login")).status).toBe(403);
    expect((await ann.ask("DELETE operator/raft/peer?id=x")).status).toBe(403);
    expect(world.ledger.lastIndex).toBe(lastIndex);
  }));

test("a user has the permissions of its roles, and its own sessions", () =>
  secured(1, async ({ etcd, ann, bob, root }) => {
    await etcd.permit("ann", READ, prefix("shared/"));
    for (const name of ["ann/1", "bob/1", "shared/1"]) await root.ok(`PUT kv/${name}`, "v");
    const [own, theirs] = [await ann.session({}), await bob.session({ TTL: "10s" })];
    const ALLOWED = [
      ...["GET kv/shared/1", "PUT kv/ann/2", `PUT kv/ann/3?acquire=${own}`, "DELETE kv/ann/2?recurse"],
      ...[`PUT session/renew/${own}`, `GET session/info/${theirs}`, "GET agent/self"],
    ];
    const DENIED = [
      ...[
        "GET kv/bob/1",
        "GET kv/bob/1?stale",
        "PUT kv/shared/1",
        "DELETE kv/shared/1",
        "DELETE kv/ann?recurse",
      ],
      ...[`PUT kv/ann/4?acquire=${theirs}`, `PUT session/renew/${theirs}`, `PUT session/destroy/${theirs}`],
    ];
    // An acquire of a key that is held is answered by a read, and needs no less.
    await bob.acquire("bob/held", theirs);
    DENIED.push(`PUT kv/bob/held?acquire=${own}`, `PUT kv/ann/3?acquire=${theirs}`);
    for (const line of ALLOWED) await ann.ok(line);
    for (const line of DENIED) expect((await ann.ask(line)).status, line).toBe(403);
    for (const verb of [
      "get",
      "check-index",
      "check-session",
      "check-not-exists",
      "cas",
      "unlock",
      "delete-cas",
    ]) {
      for (const steps of [txn([verb, "bob/1"]), txn(["set", "ann/5"], [verb, "bob/1"])])
        expect((await ann.ask("PUT txn", steps)).status, verb).toBe(403);
    }

    const visible = ["ann/1", "ann/3", "shared/1"];
    expect(await ann.ok("GET kv/?keys")).toEqual(visible);
    expect((await ann.ok("GET kv/?recurse")).map(({ Key }) => Key)).toEqual(visible);
    for (const steps of [txn(["get-tree", ""]), txn(["delete", "ann/9"], ["get-tree", ""])])
      expect((await ann.ok("PUT txn", steps)).Results.map(({ KV }) => KV.Key)).toEqual(visible);
    expect((await ann.ok("GET session/list")).map(({ ID }) => ID)).toEqual([own]);
    await root.ok(`PUT session/destroy/${own}`);
  }));

test("queries that wake together are each shown their own keys, and one that loses its permission ends", () =>
  secured(1, async ({ world, etcd, ann, bob, root }) => {
    const wait = ({ token }, path) => begin(world, world.machines[0], `GET ${path}&token=${token}`);
    const calls = [ann, bob].map((user) => wait(user, "kv/?keys&index=1"));
    const lost = wait(ann, "kv/ann/9?index=1");
    await world.advance(20);
    await root.ok("PUT txn", txn(["set", "ann/1"], ["set", "bob/1"]));
    await etcd.withdraw("ann", prefix("ann/"));
    await world.advance(100);
    expect(calls.map(({ reply }) => reply.json)).toEqual([["ann/1"], ["bob/1"]]);
    expect(lost.reply.status).toBe(403);
  }));

test("a lasting token outlives a login's and a restore, on every member, and ends with its password", () =>
  secured(3, async ({ world, etcd, ann }) => {
    const login = consulIn(world, { "x-consul-token": (await etcd.logIn("ann")).token });
    await login.ok("PUT kv/ann/1");
    await world.advance(TOKEN_TTL_MS);
    expect((await login.ask("PUT kv/ann/1")).text).toMatch(/^ACL not found/);

    await etcd.root("authDisable");
    const backup = await save(world, await world.leader());
    await restoreAll(world, backup);
    await etcd.root("authEnable");
    for (const machine of world.machines) await ann.ok("PUT kv/ann/1", machine.name, machine);
    await etcd.root("userChangePassword", { name: "ann", password: "new" });
    for (const machine of world.machines)
      expect((await ann.ask("GET kv/ann/1", "", machine)).text).toMatch(/^ACL not found/);
  }));
