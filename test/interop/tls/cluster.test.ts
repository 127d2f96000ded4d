import { chmodSync, copyFileSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { serve } from "../../../dist/server/index.js";
import { clientFlags, LOOPBACK, makePki } from "../../../harness/pki.js";
import { reserveAddress, TENURE } from "../../../harness/servers.js";
import { until } from "../../../harness/until.js";
import { connect } from "../../../src/client/index.js";
import { logged, ok, refused, run, tenure, urlsOf } from "../../support/commands.js";
import { failureOf, MANY_STARTS } from "../../support/members.js";
import { scratchDirectory } from "../../support/scratch.js";
import { leaderAmong, mutual, says, secureAddress, secureCluster, setting, spawned } from "./harness.js";

test("a tenure outlives a change of CA with no restart, and then the leader's crash", async () => {
  const { directory, pki, own, root, command } = await setting();
  const members = await secureCluster("tenure", 3, mutual(own), root);
  const client = await connect(urlsOf(members), { tls: root });
  onTestFinished(() => client.close());
  const lock = await client.lock("job", { ttl: 30_000 });
  const everyone = (message, count) =>
    until(() => members.every((member) => logged(member, message).length >= count));

  const oldCa = readFileSync(pki.ca, "utf8");
  writeFileSync(pki.ca, oldCa.slice(0, 300));
  await everyone("cannot reload certificates", 2);
  writeFileSync(join(directory, "old.crt"), oldCa);
  const stale = { ...(await pki.issue("stale")), ca: join(directory, "old.crt") };
  await ok(tenure(members, "put", "k", "v", ...clientFlags(stale)));

  const next = await makePki(scratchDirectory());
  const issued = await Promise.all([next.issue("member", LOOPBACK), next.issue("root")]);
  // Nothing loads while the CA is cut short. It comes last, so no member takes up a mix of old and new.
  for (const path of [...issued.flatMap(({ cert, key }) => [cert, key]), next.ca])
    copyFileSync(path, join(directory, basename(path)));
  await everyone("reloaded certificates", 2);
  expect(await refused(tenure(members, "get", "k", ...clientFlags({ ...stale, ca: next.ca })))).toMatch(
    /"CN=stale" is not signed by a trusted CA/,
  );

  // Each kill makes the library and the peers dial again, with the new files.
  for (const victim of [await leaderAmong(members, root), members[0]]) {
    await victim.kill();
    await until(() => lock.kv.put("k", victim.name).catch(() => false));
    victim.spawn();
    await until(async () => (await command(victim, "get", "k")).stdout === victim.name);
  }
  expect(lock.held).toBe(true);
}, 120_000);

test("--join and serve() take TLS and credentials, and data files are private", MANY_STARTS, async () => {
  const { directory, own, root, command } = await setting();
  const [first] = await secureCluster("tenure", 1, [...mutual(own), "--bcrypt-cost=4"], root);
  const passwordFile = join(directory, "password");
  writeFileSync(passwordFile, "hunter2\n");
  await ok(command(first, "user", "add", "root", "--new-password-file", passwordFile));
  await ok(command(first, "auth", "enable"));

  const nobody = spawned(await secureAddress("nobody", root), [...mutual(own), "--join", first.url]);
  expect((await failureOf(nobody)).message).toMatch(/cannot join: auth is on.*--join-user/);
  const dataDir = join(directory, "data");
  const second = await serve({
    ...{ name: "b", dataDir, listenClientUrls: "https://127.0.0.1:0", logLevel: "silent" },
    ...{ certFile: own.cert, keyFile: own.key, trustedCaFile: own.ca },
    ...{ peerCertFile: own.cert, peerKeyFile: own.key, peerTrustedCaFile: own.ca },
    ...{ join: first.url, joinUser: "root", joinPasswordFile: passwordFile },
  });
  onTestFinished(second.close);

  const env = { ...process.env, TENURE_ENDPOINTS: second.endpoints.replace("https://", "") };
  Object.assign(env, { TENURE_CACERT: root.ca, TENURE_CERT: root.cert, TENURE_KEY: root.key });
  const job = (more, ...flags) =>
    ok(run(process.execPath, [TENURE, "lock", "x", ...flags, "--", "env"], { env: { ...env, ...more } }));
  for (const printed of [
    await job({ TENURE_USER: "root", TENURE_PASSWORD: "hunter2" }),
    await job({ TENURE_USER: "root:hunter2" }),
    await job({ TENURE_USER: "root", TENURE_PASSWORD: "hunter1" }, "--password-file", passwordFile),
  ]) {
    expect(printed).toMatch(/TENURE_TOKEN=\d+/);
    expect(printed).not.toContain("hunter");
  }
  expect(first.output).not.toContain("hunter");

  const files = readdirSync(dataDir).map((name) => statSync(join(dataDir, name)));
  const modes = [statSync(dataDir), ...files.filter((file) => file.isFile())].map(({ mode }) => mode & 0o777);
  expect([...new Set(modes)]).toEqual([0o700, 0o600]);
  expect(first.output).not.toContain("other users can");
  await first.kill();
  chmodSync(first.directory.path, 0o777);
  first.spawn();
  await says(first, /other users can read or change the data directory/);
});

/** Two founders. Each has its own flags, and dials with a certificate on its own terms, if it has any. */
async function pairWith({ pki, own, root }, ...sides) {
  const [a, b] = [await secureAddress("a", root), await secureAddress("b", root)];
  const list = ["--initial-cluster", `a=${a.peerUrl},b=${b.peerUrl}`];
  const start = async (address, { terms, flags = [] }) => {
    const { cert, key } = terms ? await pki.issue(address.name, terms) : own;
    const dialing = ["--peer-client-cert-file", cert, "--peer-client-key-file", key];
    return spawned(address, [...list, ...mutual(own), ...dialing, ...flags]);
  };
  return [await start(a, sides[0]), await start(b, sides[1])];
}

test.each([
  [
    "has expired, or is for another address",
    { terms: { ...LOOPBACK, days: [-2, -1] }, fault: '"CN=a" expired at' },
    { terms: { hosts: ["10.0.0.7"] }, fault: '"CN=b" is not for 127.0.0.1, where .* IP Address:10.0.0.7' },
  ],
  [
    "is a client's, or has another name",
    { terms: {}, flags: ["--peer-cert-allowed-cn=member"], fault: '"CN=a" names no host, so it is a client' },
    {
      terms: LOOPBACK,
      flags: ["--peer-skip-client-san-verification"],
      fault: '"CN=b" does not have one of the allowed',
    },
  ],
])("a peer whose certificate %s is refused, and both sides say so", async (_, ...sides) => {
  const given = await setting();
  const pair = await pairWith(given, ...sides);
  for (const [side, { fault }] of sides.entries()) {
    const other = pair[1 - side];
    await says(other, new RegExp(`${fault}.*a connection to the peer port failed`));
    await says(pair[side], new RegExp(`it refused this member: .*${fault}`));
    expect(logged(other, "a connection to the peer port failed")).toHaveLength(1);
  }
  const { code, stdout } = await given.command(pair[1], "status");
  const line = `b: cannot reach a: it refused .*${sides[1].fault}`;
  expect([code, stdout]).toEqual([1, expect.stringMatching(line)]);
});

test("a peer is known by a host name that leads to its address", async () => {
  const given = await setting();
  const pair = await pairWith(given, {}, { terms: { hosts: ["localhost"] } });
  await Promise.all(pair.map((member) => member.healthy()));
});

test("peers that disagree about TLS both say so", async () => {
  const { own, root } = await setting();
  const [a, b] = [await secureAddress("a", root), await reserveAddress("b")];
  const [plainA, secureB] = [a.peerUrl.replace("https", "http"), b.peerUrl.replace("http", "https")];
  const secure = spawned(a, [...mutual(own), "--initial-cluster", `a=${a.peerUrl},b=${secureB}`]);
  const plain = spawned(b, ["--initial-cluster", `a=${plainA},b=${b.peerUrl}`]);
  await says(secure, /it does not speak TLS.*cannot reach a peer/);
  await says(plain, /it spoke TLS, but this port is plain/);
  await says(secure, /this port speaks TLS.*peer port failed/);
  await says(plain, /it refused this member: this port speaks TLS/);
});

test("a revoked certificate is refused, and the others are not", async () => {
  const { directory, pki, own, root, command } = await setting();
  const revoked = await pki.issue("revoked");
  writeFileSync(join(directory, "index"), "");
  writeFileSync(join(directory, "conf"), "[ca]\ndefault_ca=x\n[x]\ndatabase=index\ndefault_md=sha256\n");
  const openssl = (...args) =>
    ok(
      run("openssl", ["ca", "-config", "conf", "-cert", pki.ca, "-keyfile", pki.caKey, ...args], {
        cwd: directory,
      }),
    );
  await openssl("-revoke", revoked.cert);
  await openssl("-gencrl", "-crldays", "1", "-out", "list");
  const [member] = await secureCluster(
    "tenure",
    1,
    [...mutual(own), "--client-crl-file", join(directory, "list")],
    root,
  );
  await ok(command(member, "put", "k", "v"));
  expect(await refused(tenure(member, "get", "k", ...clientFlags(revoked)))).toMatch(
    /"CN=revoked" has been revoked/,
  );
});
