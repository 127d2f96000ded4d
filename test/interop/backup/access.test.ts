import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { clientFlags, LOOPBACK, makePki, serverFlags } from "../../../harness/pki.js";
import { startCluster } from "../../../harness/servers.js";
import { snapshot, snapshotJson } from "../../support/backup.js";
import { etcdctl, ok, refused, tenure } from "../../support/commands.js";
import { MANY_STARTS, prepared } from "../../support/members.js";
import { scratchDirectory } from "../../support/scratch.js";

const ROOT = ["--user", "root:secret"];

/** A server behind TLS and auth, with one key, and the flags that trust it. */
async function guarded(program) {
  const path = scratchDirectory();
  const pki = await makePki(path);
  const [files, client] = await Promise.all([pki.issue("server", LOOPBACK), pki.issue("client")]);
  const flags = [...serverFlags(files), ...serverFlags(files, "peer-"), "--bcrypt-cost=4"];
  const { members, remove } = await startCluster(program, 1, flags, client);
  onTestFinished(remove);
  const [server] = members;
  const tls = clientFlags(client);
  for (const command of ["put k v", "user add root:secret", "role add root", "user grant-role root root"])
    await ok(etcdctl(server, ...tls, ...command.split(" ")));
  await ok(etcdctl(server, ...tls, "auth", "enable"));
  return { server, tls, file: join(path, "backup") };
}

test("a save takes TLS and the root role, and the restored cluster has the users", MANY_STARTS, async () => {
  const { server, tls, file } = await guarded("tenure");
  expect(await refused(tenure(server, "snapshot", "save", file, ...tls))).toMatch(/auth on|root role/);
  expect(await refused(tenure(server, "snapshot", "save", file, ...tls, "--user", "root:no"))).toContain(
    "wrong",
  );
  await ok(tenure(server, "snapshot", "save", file, ...tls, ...ROOT));

  const member = await prepared("a");
  const peer = ["--name", "a", "--listen-peer-urls", server.peerUrl];
  await ok(snapshot("restore", file, "--data-dir", member.directory.path, ...peer));
  await member.start();
  expect(await refused(tenure(member, "get", "k"))).toContain("auth on");
  expect(await ok(tenure(member, "get", "k", ...ROOT))).toBe("v");
});

test("an import takes TLS and credentials", MANY_STARTS, async () => {
  const { server, tls, file } = await guarded("etcd");
  expect(await refused(snapshot("import", file, "--from", server.url, ...tls))).toMatch(/auth on|root role/);
  expect(await snapshotJson("import", file, "--from", server.url, ...tls, ...ROOT)).toMatchObject({
    keys: 1,
  });
});
