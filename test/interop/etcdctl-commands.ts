// A use of each etcdctl command that ends by itself. They run in this order, and leave nothing behind.
import { statSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { until } from "../../harness/until.js";
import { freeUrl, leaderOf, statusOf } from "../support/members.js";
import { scratchDirectory } from "../support/scratch.js";

const lines = (text) => text.trimEnd().split("\n");

export async function useKeys({ ok }) {
  expect(await ok("put kv/a 1")).toBe("OK\n");
  const script = 'value("kv/a") = "1"\n\nput kv/b 2\n\n\n';
  expect(await ok("txn", script)).toBe("SUCCESS\n\nOK\n");
  expect(await ok("get kv/ --prefix")).toBe("kv/a\n1\nkv/b\n2\n");
  const { header, deleted } = JSON.parse(await ok("del kv/ --prefix -w json"));
  expect(deleted).toBe(2);
  expect(await ok(`compaction ${header.revision}`)).toBe(`compacted revision ${header.revision}\n`);

  const [, id] = /^lease (\w+) granted/.exec(await ok("lease grant 600"));
  expect(await ok("lease list")).toContain(id);
  expect(await ok(`lease keep-alive --once ${id}`)).toContain("keepalived with TTL(600)");
  expect(await ok(`lease timetolive ${id}`)).toContain("granted with TTL(600s)");
  expect(await ok(`lease revoke ${id}`)).toBe(`lease ${id} revoked\n`);
}

export async function useMaintenance({ ok, live }) {
  const each = async (command) => JSON.parse(await ok(`${command} -w json`));
  expect(await each("endpoint health")).toMatchObject(live.map(() => ({ health: true })));
  const statuses = await each("endpoint status");
  expect(statuses.map(({ Endpoint }) => Endpoint)).toEqual(live.map(({ url }) => url));
  const hashOf = async () => {
    const { revision } = (await each("put hashed x")).header;
    for (const { url } of live) await ok(`get hashed --endpoints ${url}`);
    const hashes = (await each(`endpoint hashkv --rev ${revision}`)).map(({ HashKV }) => HashKV.hash);
    expect(hashes).toEqual(live.map(() => hashes[0]));
    return hashes[0];
  };
  expect(await hashOf()).not.toBe(await hashOf());
  expect(lines(await ok("defrag"))).toEqual(
    live.map(({ url }) => `Finished defragmenting etcd member[${url}]`),
  );
  expect([await ok("alarm list"), await ok("alarm disarm")]).toEqual(["", ""]);

  const file = join(scratchDirectory(), "snapshot");
  expect(await ok(`snapshot save ${file} --endpoints ${live[0].url}`)).toContain(`Snapshot saved at ${file}`);
  expect(statSync(file).size).toBeGreaterThan(0);
}

export async function useMembers({ ok, live }) {
  expect(lines(await ok("member list"))).toHaveLength(3);
  const [, id] = /Member +(\w+) added/.exec(
    await ok(`member add new --learner --peer-urls ${await freeUrl()}`),
  );
  const moved = await freeUrl();
  await ok(`member update ${id} --peer-urls ${moved}`);
  await until(async () => (await ok("member list")).includes(`${id}, unstarted, , ${moved}, , true`));
  await expect(ok(`member promote ${id}`)).rejects.toThrow("in sync with leader");
  expect(await ok(`member remove ${id}`)).toContain("removed from cluster");

  const leader = await leaderOf(live);
  const next = live.find((member) => member !== leader);
  await ok(`move-leader ${(await statusOf(next)).id} --endpoints ${leader.url}`);
  expect(await leaderOf(live)).toBe(next);
}

export async function useAuth({ ok }) {
  const asRoot = (command, input) => ok(`${command} --user root:secret`, input);
  await ok("user add root:secret");
  await ok("user grant-role root root");
  expect(await ok("auth enable")).toBe("Authentication Enabled\n");
  await expect(ok("get app/a")).rejects.toThrow("user name is empty");

  await asRoot("user add ann:old");
  expect(await asRoot("user passwd ann --interactive=false", "new\n")).toBe("Password updated\n");
  await asRoot("role add app");
  await asRoot("role grant-permission app readwrite app/ --prefix");
  await asRoot("user grant-role ann app");
  expect(await asRoot("user list")).toBe("ann\nroot\n");
  expect(await asRoot("user get ann")).toBe("User: ann\nRoles: app\n");
  expect(lines(await asRoot("role list"))).toContain("app");
  expect(await asRoot("role get app")).toContain("KV Write:\n\t[app/, app0) (prefix app/)");
  expect(await ok("put app/a 1 --user ann:new")).toBe("OK\n");
  await expect(ok("put app/a 1 --user ann:old")).rejects.toThrow("authentication failed");
  await expect(ok("put other 1 --user ann:new")).rejects.toThrow("permission denied");

  await asRoot("role revoke-permission app app/ --prefix");
  await expect(ok("get app/a --user ann:new")).rejects.toThrow("permission denied");
  await asRoot("user revoke-role ann app");
  await asRoot("role delete app");
  await asRoot("user delete ann");
  expect(await asRoot("auth disable")).toBe("Authentication Disabled\n");
  await ok("user delete root");
}
