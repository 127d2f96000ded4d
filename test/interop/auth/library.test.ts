import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, onTestFinished, test } from "vitest";
import { until } from "../../../harness/until.js";
import { connect } from "../../../src/client/index.js";
import { KV, Maintenance } from "../../../src/protocol/generated/etcd_pb.js";
import { ANN, manage, ROOT, secured, tokenOf } from "../../support/auth.js";
import { call, pair } from "../../support/members.js";

async function connected(endpoints, auth) {
  const client = await connect(endpoints, { auth, timeout: 30_000 });
  onTestFinished(() => client.close());
  return client;
}

describe.each(["tenure", "etcd"])("the library with auth on %s", (program) => {
  test("holds a tenure and a watch through expiry, a void token and the leader's death", async () => {
    const { members, endpoints } = await secured(program, 3, ["--auth-token-ttl", "2"]);
    const client = await connected(endpoints, ANN);
    const lock = await client.lock("ann/lock", { ttl: 15_000 });
    const seen = [];
    const watch = async (key, fromRevision) => {
      for await (const { value } of client.kv.watch(key, { fromRevision })) seen.push(value);
    };
    const watches = [watch("ann/old", lock.token).catch((error) => error)];

    // Using a token on etcd prolongs it, so a witness of the same age is only asked now and then.
    const witness = await tokenOf(members[0], ANN);
    await until(async () => {
      await sleep(3500);
      return (await call(members[0], KV.method.range, pair("ann/k", ""), witness)).status === 16;
    });
    watches.push(watch("ann/new", lock.token).catch((error) => error));
    await lock.kv.put("ann/new", "expired");
    await until(() => seen.length === 1);

    const same = { name: ANN.user, password: ANN.password };
    await manage(members[0], "userChangePassword", same, await tokenOf(members[0], ROOT));
    await lock.kv.put("ann/old", "void");
    await until(() => seen.length === 2);

    const ask = async (each) => call(each, Maintenance.method.status, {}, await tokenOf(each, ROOT));
    const statuses = await Promise.all(members.map(ask));
    await members[statuses.findIndex(({ response }) => response.leader === response.header.memberId)].kill();
    await lock.kv.get("ann/old");
    await lock.kv.put("ann/old", "failed over");
    await until(() => seen.length === 3);
    expect([lock.held, seen]).toEqual([true, ["expired", "void", "failed over"]]);
    await lock.release();
    await client.close();
    await Promise.all(watches);
  });

  test("says what is wrong with credentials and permissions", async () => {
    const { endpoints } = await secured(program, 1);
    await expect(connect(endpoints, { auth: { ...ANN, password: "guess" } })).rejects.toMatchObject({
      kind: "login",
      message: 'cannot log in as "ann": there is no such user, or the password is wrong',
    });
    await expect((await connected(endpoints)).kv.get("ann/k")).rejects.toThrow("give a user and password");
    const client = await connected(endpoints, ANN);
    await expect(client.kv.put("k", "v")).rejects.toThrow('user "ann": it needs write on the key "k"');
    await expect(client.lock("jobs")).rejects.toThrow('it needs readwrite on the prefix "jobs/"');
    const events = client.kv.watch("k", { fromRevision: 1n })[Symbol.asyncIterator]();
    await expect(events.next()).rejects.toThrow('it needs read on the key "k"');
  });
});
