import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { hashSync } from "bcryptjs";
import { Etcd3, EtcdPermissionDeniedError } from "etcd3";
import { expect, onTestFinished, test } from "vitest";
import { LEVELS } from "../../../src/api/auth/permissions.js";
import { GATEWAY_ROUTES } from "../../../src/api/etcd/gateway/routes.js";
import { memberPath } from "../../../src/protocol/admin.js";
import { Auth } from "../../../src/protocol/generated/auth_pb.js";
import { KV } from "../../../src/protocol/generated/etcd_pb.js";
import { ANN, manage, ROOT, secured, tokenOf } from "../../support/auth.js";
import { etcdctl, ok, tenure } from "../../support/commands.js";
import { base64, postJson } from "../../support/gateway.js";
import { pathOf } from "../../support/grpc.js";
import { call, MANY_STARTS, pair } from "../../support/members.js";

const as = ({ user, password }) => ["--user", `${user}:${password}`];

test("every path of the gateway and every admin route refuses a stranger over HTTP", async () => {
  const [member] = (await secured("tenure", 1)).members;
  const key = base64("k");
  const body = {
    key,
    leader: { key, name: key, rev: 1 },
    create_request: { key },
    name: key,
    lease: 1,
    ID: 1,
  };
  for (const [path, rpc] of GATEWAY_ROUTES) {
    if (LEVELS.get(pathOf(rpc)) === "anyone") continue;
    expect(JSON.stringify((await postJson(member, path, body)).body), path).toContain("user name is empty");
  }
  const listed = (await (await fetch(`${member.url}/nothing`)).json()).error.match(/\/[\w/]+(?=,|$)/g);
  const guarded = listed.filter((path) => path.startsWith("/tenure/"));
  expect(guarded.length).toBeGreaterThan(5);
  for (const path of guarded) {
    const method = (await fetch(member.url + path)).headers.get("allow");
    const response = await fetch(member.url + path, { method, body: method === "POST" ? "{}" : undefined });
    expect(response.status, path).toBe(401);
  }
  const large = { method: "POST", body: JSON.stringify({ name: "n".repeat(16_384) }) };
  expect((await fetch(member.url + memberPath("join"), large)).status).toBe(400);
  const { token: authorization } = await tokenOf(member, ANN);
  const put = async (name) =>
    (await postJson(member, "kv/put", { key: base64(name) }, { authorization })).status;
  expect([await put("ann/k"), await put("k")]).toEqual([200, 403]);
});

test("a token outlives a restart, a hash from elsewhere works, and no secret is written down", async () => {
  const [member] = (await secured("tenure", 1, ["--log-level", "debug"])).members;
  const root = await tokenOf(member, ROOT);
  const hash = hashSync("secret-of-bob", 5);
  await manage(member, "userAdd", { name: "bob", hashedPassword: base64(hash) }, root);
  const refused = [{ hashedPassword: base64("secret-of-none") }, { password: "secret-of-".repeat(8) }];
  for (const request of refused) {
    const { status, text } = await call(member, Auth.method.userAdd, { name: "eve", ...request }, root);
    expect([status, text.includes("secret-of")]).toEqual([3, false]);
  }
  await call(member, Auth.method.authenticate, { name: "secret-of-ann", password: "secret-of-root" });
  await member.kill();
  await member.start();
  expect((await call(member, KV.method.put, pair("k", "v"), root)).status).toBe(0);
  await tokenOf(member, { user: "bob", password: "secret-of-bob" });

  expect(member.output).toContain("a login failed");
  for (const secret of ["secret-of", root.token, hash]) expect(member.output).not.toContain(secret);
  const files = readdirSync(member.directory.path, { recursive: true }).map((name) =>
    join(member.directory.path, name),
  );
  const stored = files
    .filter((path) => statSync(path).isFile())
    .map((path) => readFileSync(path, "latin1"))
    .join();
  expect([stored.includes(hash), stored.includes("secret-of")]).toEqual([true, false]);
});

test(
  "only root changes the members, and any user sees the status, even with no quorum",
  MANY_STARTS,
  async () => {
    const { members } = await secured("tenure", 3);
    const [first] = members;
    expect((await tenure(first, "member", "remove", "c", ...as(ANN))).stderr).toContain(
      "it needs the role root",
    );
    expect((await etcdctl(first, "member", "remove", "1", ...as(ANN))).stderr).toContain("permission denied");
    await ok(tenure(first, "member", "demote", "c", ...as(ROOT)));

    await Promise.all(members.slice(1).map((member) => member.kill()));
    expect((await tenure(first, "status", ...as(ANN))).stdout).toMatch(/^a\s/m);
    expect((await tenure(first, "status")).stderr).toContain("--user");
  },
);

test("etcd3 logs in, is held to its permissions, and logs in again", async () => {
  const [member] = (await secured("tenure", 1)).members;
  const client = new Etcd3({ hosts: member.url, auth: { username: ANN.user, password: ANN.password } });
  onTestFinished(() => client.close());
  await client.lock("ann/lock").do(() => client.put("ann/k").value("v"));
  await expect(client.get("k").string()).rejects.toThrow(EtcdPermissionDeniedError);
  const same = { name: ANN.user, password: ANN.password };
  await manage(member, "userChangePassword", same, await tokenOf(member, ROOT));
  expect(await client.get("ann/k").string()).toBe("v");
});
