// A CA file that holds only an intermediate, as Vault's PKI gives.
import { once } from "node:events";
import { appendFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:https";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { LOOPBACK, serverFlags } from "../harness/pki.js";
import { startCluster } from "../harness/servers.js";
import { connect } from "../src/client/index.js";
import { createHttpClient } from "../src/curator/http/client.js";
import { Certificates } from "../src/net/tls/certificates.js";
import { callAdmin } from "../src/protocol/admin-call.js";
import { makeAuthority } from "./support/chain.js";
import { scratchDirectory } from "./support/scratch.js";

async function authorities() {
  const directory = scratchDirectory();
  const root = await makeAuthority(directory, "root");
  const under = (name, terms = {}) => makeAuthority(directory, name, { parent: root, ...terms });
  return {
    directory,
    root,
    ours: await under("ours"),
    sibling: await under("sibling"),
    expired: await under("expired", { endsInDays: -1 }),
  };
}

async function members(size, own, client, flags = []) {
  const cluster = await startCluster(
    "tenure",
    size,
    [...serverFlags(own), ...serverFlags(own, "peer-"), ...flags],
    client,
  );
  onTestFinished(cluster.remove);
  return cluster.members;
}

const health = async ({ url }, tls) =>
  callAdmin(url, "/health", { text: true, timeoutMs: 30_000, certificates: await Certificates.open(tls) });

test("members and clients that trust an intermediate accept what it signed, and nothing else of its root's", async () => {
  const { root, ours, sibling, expired } = await authorities();
  const [own, tls] = [await ours.issue("member", LOOPBACK), await ours.issue("ann")];
  appendFileSync(ours.ca, expired.pem);
  const [member] = await members(2, own, tls);
  for (const url of [member.url, member.url.replace("https:", "consul+https:")]) {
    await using client = await connect(url, { tls });
    await client.kv.put("key", url);
    expect((await client.kv.get("key")).value).toBe(url);
  }

  const stranger = await sibling.issue("bob");
  appendFileSync(stranger.cert, sibling.pem + root.pem);
  await expect(health(member, { ...stranger, ca: ours.ca })).rejects.toThrow(
    /"CN=bob" is not signed by a trusted CA/,
  );
  await expect(health(member, { ...(await expired.issue("eve")), ca: ours.ca })).rejects.toThrow(
    /has expired, or its CA's has/,
  );
  await expect(health(member, { ...tls, ca: sibling.ca })).rejects.toThrow(
    /its certificate is not signed by a trusted CA/,
  );
});

test("with its root in the CA file, an intermediate can be revoked; without, a revocation list is refused", async () => {
  const { directory, root, ours, sibling } = await authorities();
  const ca = join(directory, "all.crt");
  const crl = join(directory, "all.crl");
  writeFileSync(ca, ours.pem + sibling.pem + root.pem);
  writeFileSync(crl, (await root.revoke(sibling)) + (await ours.revoke()) + (await sibling.revoke()));
  const [own, tls] = [await ours.issue("member", LOOPBACK), await ours.issue("ann")];
  const [member] = await members(1, { ...own, ca }, tls, ["--client-crl-file", crl]);
  await expect(health(member, { ...(await sibling.issue("bob")), ca })).rejects.toThrow(/has been revoked/);
  await expect(Certificates.open({ ...own, crl })).rejects.toThrow(/ours.crt holds no root CA/);
});

test("the curator's callers trust an intermediate", async () => {
  const { ours } = await authorities();
  const { options } = (await Certificates.open(await ours.issue("copy", LOOPBACK))).current;
  const server = createServer(options, (_, response) => response.end()).listen(0, "127.0.0.1");
  await once(server, "listening");
  const client = createHttpClient(await Certificates.open({ ca: ours.ca }));
  onTestFinished(() => {
    client.close();
    server.close();
  });
  const request = client.open(`https://127.0.0.1:${server.address().port}`, { path: "/" }, () =>
    request.end(),
  );
  expect((await once(request, "response"))[0].statusCode).toBe(200);
});
