// The npm package etcd3 on three members, with mutual TLS and a user who may write one prefix.
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { Etcd3, EtcdAuthenticationFailedError, EtcdLockFailedError, EtcdPermissionDeniedError } from "etcd3";
import { expect, onTestFinished, test } from "vitest";
import { LOOPBACK, makePki, serverFlags } from "../../harness/pki.js";
import { startCluster } from "../../harness/servers.js";
import { until } from "../../harness/until.js";
import { isolated } from "../support/isolated.js";
import { scratchDirectory } from "../support/scratch.js";

isolated(import.meta.url, () => {
  test("a user's watch, lease, lock and election outlast a kill of the leader", {
    timeout: 180_000,
  }, async () => {
    const pki = await makePki(scratchDirectory());
    const [own, guest] = [await pki.issue("member", LOOPBACK), await pki.issue("guest")];
    const flags = [
      ...serverFlags(own),
      ...serverFlags(own, "peer-"),
      "--client-cert-auth",
      "--peer-client-cert-auth",
    ];
    const { members, remove } = await startCluster("tenure", 3, flags, guest);
    onTestFinished(remove);
    const [rootCertificate, certChain, privateKey] = [guest.ca, guest.cert, guest.key].map((path) =>
      readFileSync(path),
    );
    const clientOf = (hosts, username = undefined, password = username) => {
      const credentials = { rootCertificate, certChain, privateKey };
      const client = new Etcd3({
        hosts: hosts.map(({ url }) => url),
        credentials,
        auth: username && { username, password },
      });
      onTestFinished(() => client.close());
      return client;
    };

    const setup = clientOf(members);
    await (await setup.user("root").create("root")).addRole("root");
    const role = await setup.role("app").create();
    await role.grant({ permission: "Readwrite", range: setup.range({ prefix: "app/" }) });
    await (await setup.user("ann").create("ann")).addRole(role);
    const statuses = await Promise.all(members.map((member) => clientOf([member]).maintenance.status()));
    const leader = members[statuses.findIndex(({ leader, header }) => leader === header.member_id)];
    await setup.auth.authEnable();
    await expect(clientOf(members, "ann", "wrong").get("app/a").exec()).rejects.toThrow(
      EtcdAuthenticationFailedError,
    );

    const client = clientOf(members, "ann");
    await expect(client.put("other").value("x").exec()).rejects.toThrow(EtcdPermissionDeniedError);
    // A client for each order of the members, so that one or another has its streams on the one that dies.
    const apps = members.map((_, index) =>
      clientOf([...members.slice(index), ...members.slice(0, index)], "ann").namespace("app/"),
    );
    const seen = apps.map(() => []);
    const leases = apps.map((app) => app.lease(20));
    for (const [index, app] of apps.entries()) {
      (await app.watch().key("a").create()).on("put", ({ value }) => seen[index].push(`${value}`));
      await leases[index].put(`leased/${index}`).value("x");
    }
    await apps[0].put("a").value("before");
    const lock = await apps[0].lock("lock").ttl(60).acquire();
    const first = apps[0].election("vote", 60).campaign("first");
    await once(first, "elected");
    const second = apps[1].election("vote", 60).campaign("second");
    const elected = once(second, "elected");
    await until(async () => (await apps[0].getAll().prefix("election/").count()) === 2);

    await leader.kill();
    await apps[0].put("a").value("after");
    await Promise.all(leases.map((lease) => once(lease, "keepaliveSucceeded")));
    await until(() => seen.every((values) => values.includes("after")));
    expect(seen).toEqual(apps.map(() => ["before", "after"]));
    expect(await apps[1].getAll().prefix("leased/").count()).toBe(3);
    await expect(apps[1].lock("lock").acquire()).rejects.toThrow(EtcdLockFailedError);
    await lock.release();
    expect(await apps[1].lock("lock").do(() => "held")).toBe("held");
    expect(await apps[2].election("vote").leader()).toBe("first");
    await first.resign();
    await elected;
    await second.resign();
    for (const lease of leases) await lease.revoke();
  });
});
