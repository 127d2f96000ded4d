import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { LOOPBACK } from "../harness/pki.js";
import { Certificates } from "../src/net/tls/certificates.js";
import { openSocket } from "../src/net/tls/dial.js";
import { listenForClients } from "../src/server/listeners/client-listener.js";
import { tlsConfigOf } from "../src/server/tls/config.js";
import { makeAuthority } from "./support/chain.js";
import { scratchDirectory } from "./support/scratch.js";

const LISTENER = { kept: expect.unreachable };

/** A port that trusts a root, its intermediate and another root, by files that `trust` rewrites. */
async function setting() {
  const directory = scratchDirectory();
  const [root, other] = [await makeAuthority(directory, "root"), await makeAuthority(directory, "other")];
  const intermediate = await makeAuthority(directory, "intermediate", { parent: root });
  const [ca, crl] = [join(directory, "all.crt"), join(directory, "all.crl")];
  const trust = async (authorities, ...revoked) => {
    writeFileSync(ca, authorities.map(({ pem }) => pem).join(""));
    writeFileSync(
      crl,
      (await root.revoke(...revoked)) + (await intermediate.revoke()) + (await other.revoke()),
    );
  };
  await trust([root, intermediate, other]);
  const own = await root.issue("member", LOOPBACK);
  const config = tlsConfigOf({
    certFile: own.cert,
    keyFile: own.key,
    trustedCaFile: ca,
    clientCrlFile: crl,
  }).client;
  const certificates = await Certificates.open(config.source);
  const listener = await listenForClients({
    ...{ host: "127.0.0.1", port: 0, tls: { ...config, certificates }, service: new Map() },
    http: (_, response) => response.end(),
    logger: { warn() {} },
  });
  onTestFinished(listener.close);
  const connect = async (files, more = { ca: root.ca }) => {
    const client = await Certificates.open({ ...files, ...more });
    const socket = openSocket(`https://127.0.0.1:${listener.port}`, client).on("error", () => {});
    onTestFinished(() => void socket.destroy());
    const closed = new Promise((resolve) => socket.on("close", () => resolve(false)));
    const isServed = () => {
      socket.write("GET / HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n");
      const answered = once(socket, "data").then(
        ([bytes]) => String(bytes).startsWith("HTTP/1.1 200"),
        () => false,
      );
      return Promise.race([closed, answered]);
    };
    expect(await isServed()).toBe(true);
    return { client, isServed };
  };
  return { root, intermediate, other, own, ca, crl, certificates, trust, connect };
}

test("an open connection ends when its certificate or CA is revoked, or its CA is dropped, and no other does", async () => {
  const { root, intermediate, other, certificates, trust, connect } = await setting();
  const files = await Promise.all(
    [root, root, intermediate, other].map((each, index) => each.issue(`user${index}`)),
  );
  const connections = await Promise.all(files.map((each) => connect(each)));
  const servedAfter = async (...change) => {
    await trust(...change);
    await certificates.refresh(LISTENER);
    return Promise.all(connections.map(({ isServed }) => isServed()));
  };
  expect(await servedAfter([other, intermediate, root])).toEqual([true, true, true, true]);
  expect(await servedAfter([root, intermediate, other], files[1])).toEqual([true, false, true, true]);
  expect(await servedAfter([root, intermediate, other], intermediate)).toEqual([true, false, false, true]);
  expect(await servedAfter([root])).toEqual([true, false, false, false]);
});

test("the side that dialled hangs up on a server that has been revoked", async () => {
  const { root, own, ca, crl, trust, connect } = await setting();
  const { client, isServed } = await connect(await root.issue("peer"), { ca, crl });
  await trust([root], own);
  await client.refresh(LISTENER);
  expect(await isServed()).toBe(false);
});
