// The gateway as a member serves it. test/interop/differential/ compares its answers with etcd's.
import { expect, onTestFinished, test } from "vitest";
import { LOOPBACK, makePki, serverFlags } from "../harness/pki.js";
import { startCluster } from "../harness/servers.js";
import { base64, openJson, postJson } from "./support/gateway.js";
import { scratchDirectory } from "./support/scratch.js";

test("a certificate names the user, a foreign page is turned away, and a stop ends streams", async () => {
  const pki = await makePki(scratchDirectory());
  const own = await pki.issue("member", LOOPBACK);
  const [rootFiles, annFiles] = [await pki.issue("root"), await pki.issue("ann")];
  const flags = [...serverFlags(own), ...serverFlags(own, "peer-"), "--client-cert-auth"];
  const { members, remove } = await startCluster("tenure", 1, flags, rootFiles);
  onTestFinished(remove);
  const [root, ann] = [rootFiles, annFiles].map((tls) => ({ url: members[0].url, tls }));
  await postJson(root, "auth/user/add", { name: "root", options: { no_password: true } });
  await postJson(root, "auth/user/grant", { user: "root", role: "root" });
  await postJson(root, "auth/enable");

  const key = base64("a");
  const watch = openJson(root, "watch", { create_request: { key } });
  await watch.next();
  expect((await postJson(ann, "kv/put", { key })).status).toBe(403);
  expect((await postJson(root, "kv/put", { key }, { origin: "http://localhost:8080" })).body.kind).toBe(
    "origin",
  );
  await postJson(root, "kv/put", { key, value: key });
  expect((await watch.next()).result.events).toMatchObject([{ kv: { value: key, version: "1" } }]);

  expect(await members[0].kill("SIGTERM")).toEqual([0, null]);
  expect((await watch.next()).error).toMatchObject({ grpc_code: 14, message: "etcdserver: server stopped" });
});
