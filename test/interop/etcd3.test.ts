// The npm package etcd3 shares no code with Tenure. Each test also runs on etcd, to show that it asks
// for nothing else than what etcd does.
import { once } from "node:events";
import { Etcd3, EtcdLeaseInvalidError, EtcdLockFailedError } from "etcd3";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { type ServerProcess, startServer } from "../../harness/servers.js";
import { isolated } from "../support/isolated.js";

isolated(import.meta.url, () => {
  describe.each(["tenure", "etcd"])("etcd3 on %s", (program) => {
    let server: ServerProcess;
    let client: Etcd3;
    beforeAll(async () => {
      server = await startServer(program);
      client = new Etcd3({ hosts: server.url });
    });
    afterAll(async () => {
      client?.close();
      await server?.remove();
    });

    test("puts, lists, sorts, counts and deletes", async () => {
      const space = client.namespace("kv/");
      for (const [key, value] of Object.entries({ b: "1", a: "3", c: "2" }))
        await space.put(key).value(value);
      expect(await space.get("a").string()).toBe("3");
      expect(await space.get("none").string()).toBeNull();
      expect(await space.getAll().sort("Value", "Descend").limit(2).keys()).toEqual(["a", "c"]);
      expect(await space.getAll().count()).toBe(3);
      const previous = await space.put("a").value("4").getPrevious();
      expect(await space.get("a").revision(previous.mod_revision).string()).toBe("3");
      expect((await space.delete().all()).deleted).toBe("3");
    });

    test("stores a megabyte of every byte value", async () => {
      const value = Buffer.from(Uint8Array.from({ length: 1 << 20 }, (_, index) => index % 256));
      await client.put("large").value(value);
      expect((await client.get("large").buffer()).equals(value)).toBe(true);
    });

    test("optimistic transactions lose no increment", async () => {
      const increment = () =>
        client.stm({ retries: 100 }).transact(async (transaction) => {
          await transaction.put("counter").value(((await transaction.get("counter").number()) ?? 0) + 1);
        });
      await Promise.all(Array.from({ length: 10 }, increment));
      expect(await client.get("counter").number()).toBe(10);
    });

    test("a watch replays history, then follows, with previous values", async () => {
      const { header } = await client.put("watched/a").value("1");
      const builder = client.watch().prefix("watched/").withPreviousKV().startRevision(header.revision);
      const watcher = builder.watcher();
      const puts = [];
      watcher.on("put", (kv, previous) => puts.push(`${previous?.value}>${kv.value}`));
      const deleted = once(watcher, "delete");
      await client.put("watched/a").value("2");
      await client.delete().key("watched/a");
      expect(String((await deleted)[1].value)).toBe("2");
      expect(puts).toEqual(["undefined>1", "1>2"]);
      await watcher.cancel();
    });

    test("a lease is renewed, and takes its keys with it", async () => {
      const lease = client.lease(60, { autoKeepAlive: false });
      await lease.put("leased").value("x");
      expect((await lease.keepaliveOnce()).TTL).toBe("60");
      const id = await lease.grant();
      await lease.revoke();
      expect(await client.get("leased").string()).toBeNull();
      await expect(client.put("leased").value("x").lease(id).exec()).rejects.toThrow(EtcdLeaseInvalidError);
    });

    test("a lock has one holder at a time", async () => {
      const lock = await client.lock("lock").acquire();
      await expect(client.lock("lock").acquire()).rejects.toThrow(EtcdLockFailedError);
      await lock.release();
      expect(await client.lock("lock").do(() => "held")).toBe("held");
    });

    test("an election passes to the next candidate", async () => {
      const first = client.election("election").campaign("first");
      await once(first, "elected");
      const second = client.election("election").campaign("second");
      const elected = once(second, "elected");
      expect(await client.election("election").leader()).toBe("first");
      await first.resign();
      await elected;
      expect(await client.election("election").leader()).toBe("second");
      await second.resign();
    });

    test("reads the member's status and the member list", async () => {
      const { leader, header, version } = await client.maintenance.status();
      expect(leader).toBe(header.member_id);
      expect(version).toMatch(/^3\.\d+\.\d+$/);
      const { members } = await client.cluster.memberList({});
      expect(members).toMatchObject([
        { ID: leader, name: server.name, clientURLs: [server.url], peerURLs: [server.peerUrl] },
      ]);
    });
  });
});
