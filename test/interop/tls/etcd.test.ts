import { spawn } from "node:child_process";
import { expect, onTestFinished, test } from "vitest";
import { clientFlags, makePki } from "../../../harness/pki.js";
import { startServer, TENURE } from "../../../harness/servers.js";
import { until } from "../../../harness/until.js";
import { ETCD_ONLY } from "../../../src/cli/serve/etcd-flags.js";
import { FLAGS } from "../../../src/cli/serve/flags.js";
import { plainName } from "../../../src/cli/serve/setting.js";
import { connect } from "../../../src/client/index.js";
import { KV, Watch } from "../../../src/protocol/generated/etcd_pb.js";
import { etcdctl, logged, ok, refused, run } from "../../support/commands.js";
import { dial } from "../../support/grpc.js";
import { call, freeUrl, get, pair } from "../../support/members.js";
import { leaderAmong, mutual, says, secureAddress, secureCluster, setting } from "./harness.js";

test.each(["etcd", "tenure"])("our client speaks TLS to %s, and says what is wrong", async (program) => {
  const { directory, pki, own, root, command } = await setting();
  // With no --client-cert-auth: a CA alone makes both require a certificate.
  const [server] = await secureCluster(program, 1, mutual(own), root);
  const client = await connect(server.url, { tls: root });
  onTestFinished(() => client.close());
  await (await client.lock("x")).kv.put("k", Buffer.alloc(1_000_000, "v"));
  expect(await ok(command(server, "get", "k"))).toHaveLength(1_000_000);

  const foreign = await makePki(directory, "foreign");
  for (const [tls, fault] of [
    [{ ca: pki.ca }, /client certificate.*none was given/],
    [await pki.issue("old", { days: [-2, -1] }), /"CN=old".* expired at/],
    [{ ...(await foreign.issue("x")), ca: pki.ca }, /"CN=x".*"CN=foreign"/],
    [{ ...root, ca: foreign.ca }, /its certificate is not signed by a trusted CA/],
  ]) {
    await expect(connect(server.url, { tls })).rejects.toThrow(fault);
  }
  await expect(connect(server.url.replace("https", "http"))).rejects.toThrow(/speaks TLS.*use https:/);
  const plain = await startServer(program);
  onTestFinished(() => plain.remove());
  await expect(connect(plain.url.replace("http", "https"))).rejects.toThrow(
    /not speak TLS; use http:|not speak TLS, use http:/,
  );
});

test("etcdctl and curl speak TLS to Tenure, as the user that a certificate names", async () => {
  const { directory, pki, own, root } = await setting();
  const suite = ["--tls-max-version=TLS1.2", "--cipher-suites=TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384"];
  const [server] = await secureCluster(
    "tenure",
    1,
    [...mutual(own), "--client-cert-auth=true", ...suite],
    root,
  );
  const as = (files, ...args) => etcdctl(server, ...clientFlags(files), ...args);
  await ok(as(root, "put", "k", "v"));
  expect(await ok(as(root, "endpoint", "status"))).toContain(server.url);
  await ok(as(root, "user", "add", "root", "--no-password"));
  await ok(as(root, "auth", "enable"));
  expect(await ok(as(root, "get", "k"))).toBe("k\nv\n");
  const alice = await pki.issue("alice");
  expect(await refused(as(alice, "get", "k"))).toContain("permission denied");

  const curl = (files, ...args) =>
    run("curl", [
      "-s",
      "--noproxy",
      "*",
      ...clientFlags(files),
      ...args,
      "-d",
      '{"key":"aw=="}',
      `${server.url}/v3/kv/range`,
    ]);
  expect(await ok(curl(root))).toContain('"value":"dg=="');
  expect(await ok(curl(alice))).toContain("permission denied");
  expect((await curl(root, "--ciphers", "ECDHE-ECDSA-AES128-GCM-SHA256")).code).toBe(35);
  await says(server, /the TLS handshake failed: no shared cipher/);

  const briefly = ["--dial-timeout=3s", "--command-timeout=3s", "get", "k"];
  const [expired] = await Promise.all([
    refused(as(await pki.issue("old", { days: [-2, -1] }), ...briefly)),
    refused(as({ ...root, ca: (await makePki(directory, "foreign")).ca }, ...briefly)),
  ]);
  expect(expired).toMatch(/CN=old.* expired at/);
  await says(server, /refused \(bad certificate\) this member's certificate, which is signed by "CN=ca"/);
});

test("every flag in etcd's help is in a table", async () => {
  const { stdout, stderr } = await run("etcd", ["--help"]);
  const names = [...(stdout + stderr).matchAll(/^ {2}--([\w-]+)/gm)].map(([, name]) => plainName(name));
  expect(names.length).toBeGreaterThan(70);
  expect(names.filter((name) => !ETCD_ONLY.has(name) && !FLAGS.some((flag) => flag.name === name))).toEqual(
    [],
  );
});

test("a member starts with the flags that kubeadm writes, or their variables, and answers its probes", async () => {
  const { directory, own, root, command } = await setting();
  const address = await secureAddress("node", root);
  const metrics = { url: await freeUrl() };
  const flags = `--advertise-client-urls=${address.url} --cert-file=${own.cert} --client-cert-auth=true
    --experimental-initial-corrupt-check=true --experimental-watch-progress-notify-interval=5s
    --feature-gates=InitialCorruptCheck=true --initial-advertise-peer-urls=${address.peerUrl}
    --initial-cluster=node=${address.peerUrl} --key-file=${own.key} --listen-client-urls=${address.url}
    --listen-metrics-urls=${metrics.url} --listen-peer-urls=${address.peerUrl} --peer-cert-file=${own.cert}
    --peer-client-cert-auth=true --peer-key-file=${own.key} --peer-trusted-ca-file=${own.ca}
    --snapshot-count=10000 --trusted-ca-file=${own.ca}`.split(/\s+/);
  const env = {
    ...process.env,
    ETCD_NAME: "node",
    ETCD_DATA_DIR: `${directory}/data`,
    ETCD_INITIAL_CLUSTER_TOKEN: "t",
  };
  const child = spawn(process.execPath, [TENURE, "serve", ...flags], { env });
  onTestFinished(() => new Promise((resolve) => child.once("close", resolve).kill("SIGKILL") || resolve()));
  const member = { name: "node", output: "" };
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (text) => (member.output += text));
  await says(member, /Tenure is serving/);

  expect(logged(member, "ignoring").map(({ msg }) => msg.split(/[ :]/)[1])).toEqual([
    "ETCD_INITIAL_CLUSTER_TOKEN",
    "--experimental-initial-corrupt-check",
    "--feature-gates",
    "--snapshot-count",
  ]);
  await ok(command(address, "status"));
  for (const path of [
    "/metrics",
    "/health",
    "/health?exclude=NOSPACE&serializable=true",
    "/livez",
    "/readyz",
  ]) {
    expect((await get(metrics, path)).status, path).toBe(200);
  }
  expect((await get(metrics, "/tenure/v1/status")).status).toBe(404);
  expect((await fetch(`${metrics.url}/v3/kv/range`, { method: "POST", body: "{}" })).status).toBe(404);
  expect((await call(metrics, KV.method.put, pair("k", "v"))).text).toMatch(/unknown method/);
  const refusal = run(process.execPath, [TENURE, "serve", "--peer-auto-tls"]);
  expect(await refused(refusal, 2)).toMatch(/--peer-auto-tls is not supported: .*tenure certs/);
});

test("etcd's limits are honoured, by a whole cluster", async () => {
  const flags = [
    "--max-request-bytes=10485760",
    "--max-txn-ops=200",
    "--watch-progress-notify-interval=100ms",
  ];
  const members = await secureCluster("tenure", 3, [...flags, "--max-concurrent-streams=7"]);
  const put = (member, bytes) => call(member, KV.method.put, pair("k", Buffer.alloc(bytes)));
  // Through a follower it crosses the peers' links both ways.
  const leader = await leaderAmong(members);
  const follower = members.find((member) => member !== leader);
  expect((await put(follower, 10_485_700)).text).toBe("");
  expect((await put(members[0], 10_485_761)).text).toBe("etcdserver: request is too large");
  const read = { request: { case: "requestRange", value: { key: Buffer.from("none") } } };
  const txn = async (count) =>
    (await call(members[0], KV.method.txn, { success: Array(count).fill(read) })).text;
  expect([await txn(200), await txn(201)]).toEqual(["", "etcdserver: too many operations in txn request"]);

  const connection = dial(members[0].url);
  onTestFinished(connection.close);
  const watch = connection.open(Watch.method.watch);
  watch.send({
    requestUnion: { case: "createRequest", value: { key: Buffer.from("none"), progressNotify: true } },
  });
  expect([(await watch.next()).created, (await watch.next()).created]).toEqual([true, false]);
  await until(() => connection.session.remoteSettings.maxConcurrentStreams === 7);
});
