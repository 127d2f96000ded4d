// The client port's TLS and guards, in this process. Whole members and etcd are in interop/tls/.

import { X509Certificate } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { request } from "node:http";
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { makeDirectory } from "../harness/directory.js";
import { LOOPBACK, makePki, type Pki } from "../harness/pki.js";
import { openTarget } from "../src/client/engines/etcd/target.js";
import { connect } from "../src/client/index.js";
import { Certificates } from "../src/net/tls/certificates.js";
import { listenForClients } from "../src/server/listeners/client-listener.js";
import { tlsConfigOf } from "../src/server/tls/config.js";
import { isFor } from "../src/server/tls/identity.js";

const directory = makeDirectory();
let pki: Pki;
let foreign: Pki;
beforeAll(async () => {
  [pki, foreign] = [await makePki(directory.path), await makePki(directory.path, "foreign")];
});
afterAll(directory.remove);

const EXPIRED = { days: [-2, -1] };
const EARLY = { days: [1, 2] };

/** Answers both protocols with the caller's name. With no files it is plain. */
async function listening(files, options = {}, more = {}) {
  const causes = [];
  const calls = [];
  const nameOf = (metadata) => JSON.stringify(calls[calls.push(metadata[":client-name"] ?? null) - 1]);
  const call = async (_, metadata) => () => Buffer.from(nameOf(metadata));
  const given = files && { certFile: files.cert, keyFile: files.key, trustedCaFile: files.ca, ...options };
  const config = given && tlsConfigOf(given).client;
  const tls = config && { ...config, certificates: await Certificates.open(config.source) };
  const listener = await listenForClients({
    ...{ host: "127.0.0.1", port: 0, tls, ...more },
    service: new Map([["/who", { kind: "unary", call }]]),
    http: ({ headers }, response) => response.end(nameOf(headers)),
    logger: { warn: ({ cause }) => causes.push(cause) },
  });
  onTestFinished(listener.close);
  return { port: listener.port, causes, calls, certificates: tls?.certificates };
}

/** What gRPC and then HTTP are answered, or why they fail. */
async function ask({ port }, tls, scheme = tls ? "https" : "http") {
  const url = `${scheme}://127.0.0.1:${port}`;
  const target = await openTarget([url], { tls });
  const connection = target.dial(url);
  const grpc = await new Promise((resolve) =>
    connection.call("/who", Uint8Array.of(), { message: resolve, end: (error) => resolve(error?.message) }),
  );
  connection.close();
  return [String(grpc), await target.admin(url, "/", { text: true, timeoutMs: 30_000 }).catch(String)];
}

async function expectFault(server, tls, atClient, atServer = atClient) {
  for (let round = 0; round < 2; round++)
    for (const text of await ask(server, tls)) expect(text).toMatch(atClient);
  await vi.waitFor(() => expect(server.causes).toEqual([expect.stringMatching(atServer)]), 30_000);
  expect(server.calls).toEqual([]);
}

test("a certificate's name reaches both protocols, but only with --client-cert-auth", async () => {
  const [own, alice] = [await pki.issue("member", LOOPBACK), await pki.issue("alice")];
  expect(await ask(await listening(own, { clientCertAuth: true }), alice)).toEqual(['"alice"', '"alice"']);
  expect(await ask(await listening(own), alice)).toEqual(["null", "null"]);
  expect(await ask(await listening({ ...own, ca: undefined }), { ca: readFileSync(pki.ca) })).toEqual([
    "null",
    "null",
  ]);
});

test.each([
  ["missing", () => ({}), /a client certificate is required, and none was given/],
  ["expired", () => pki.issue("x", EXPIRED), /client certificate "CN=x" expired at 20/],
  ["not yet valid", () => pki.issue("x", EARLY), /client certificate "CN=x" is not valid until 20/],
  ["of another CA", () => foreign.issue("x"), /"CN=x" is not signed by a trusted CA .*"CN=foreign"/],
])("a client certificate that is %s is named so on both sides, and logged once", async (_, make, fault) => {
  const server = await listening(await pki.issue("member", LOOPBACK));
  await expectFault(server, { ...(await make()), ca: pki.ca }, fault);
});

test.each([
  [
    "expired",
    () => pki.issue("m", { ...LOOPBACK, ...EXPIRED }),
    /its certificate has expired/,
    /which expired at/,
  ],
  [
    "not yet valid",
    () => pki.issue("m", { ...LOOPBACK, ...EARLY }),
    /is not yet valid/,
    /is not valid until/,
  ],
  [
    "for another host",
    () => pki.issue("m", { hosts: ["db"] }),
    /not for 127.0.0.1, but for DNS:db/,
    undefined,
  ],
  [
    "of another CA",
    () => foreign.issue("m", LOOPBACK),
    /not signed by a trusted CA/,
    /"CN=foreign", which it may/,
  ],
])("a server certificate that is %s is named so on both sides", async (_, make, atClient, atServer) => {
  await expectFault(
    await listening({ ...(await make()), ca: pki.ca }),
    await pki.issue("x"),
    atClient,
    atServer,
  );
});

test("TLS to a plain port, and the reverse, are named so on both sides", async () => {
  await expectFault(
    await listening(),
    { ca: pki.ca },
    /does not speak TLS; use http:/,
    /spoke TLS, but this port/,
  );
  await expectFault(await listening(await pki.issue("m", LOOPBACK)), undefined, /speaks TLS.*use https:/);
});

test("a malformed host, which any client may name, matches nothing", async () => {
  const certificate = new X509Certificate(readFileSync((await pki.issue("m", LOOPBACK)).cert));
  const matches = ["localhost", "fe80::1%x", "a\0b"].map((host) => isFor(certificate, host));
  expect(matches).toEqual([true, false, false]);
});

test("--client-cert-allowed-hostname narrows what the CA signed", async () => {
  const server = await listening(await pki.issue("m", LOOPBACK), {
    clientCertAllowedHostname: "app, 10.0.0.7",
  });
  await expectFault(server, await pki.issue("x", { hosts: ["other"] }), /not for one of the allowed hosts/);
  expect(await ask(server, await pki.issue("x", { hosts: ["10.0.0.7"] }))).toEqual(["null", "null"]);
});

test("a bad replacement is told of once and changes nothing, and a good one is used", async () => {
  const own = await pki.issue("m", LOOPBACK);
  const server = await listening({ ...own, ca: undefined });
  const faults = [];
  const refresh = () => server.certificates.refresh({ kept: (why) => faults.push(why) });
  const whole = readFileSync(own.cert, "utf8");
  const other = await pki.issue("other", LOOPBACK);
  for (const [replace, fault] of [
    [() => writeFileSync(own.cert, ""), /m.crt holds no certificate/],
    [() => writeFileSync(own.cert, whole + whole.slice(0, 200)), /m.crt is cut short/],
    [() => writeFileSync(own.cert, readFileSync(other.cert)), /m.key does not match .*m.crt/],
    [() => pki.issue("m", { ...LOOPBACK, ...EXPIRED }), /m.crt expired at/],
  ]) {
    await replace();
    await refresh();
    await refresh();
    expect(faults.splice(0)).toEqual([expect.stringMatching(fault)]);
    expect(await ask(server, { ca: pki.ca })).toEqual(["null", "null"]);
  }
  await foreign.issue("m", LOOPBACK);
  await refresh();
  expect([await ask(server, { ca: foreign.ca }), faults]).toEqual([["null", "null"], []]);
});

test.each([
  [{ tls: "ca.crt" }, /tls of connect\(\) must be an object/],
  [{ tls: { rejectUnauthorized: false } }, /has no option "rejectUnauthorized"/],
  [{ tls: { ca: "/no/such.crt" } }, /cannot read the CA file \/no\/such.crt: there is no such file/],
  [{ tls: { key: "hunter2A".repeat(20) } }, /^cannot read the key file: /],
  [{ tls: { cert: "-----BEGIN" } }, /certificate was given without its key/],
  [{ auth: "root:hunter2" }, /^auth of connect\(\) must be an object such as { user, password }$/],
  [{ auth: { user: "root", password: 1234 } }, /^password of .* not empty$/],
])("connect refuses %j, and repeats no secret", async (options, message) => {
  await expect(connect("127.0.0.1:1", options)).rejects.toThrow(message);
});

test("a caller who chose TLS sends nothing in the clear", async () => {
  await expect(connect("http://127.0.0.1:1", { tls: {} })).rejects.toThrow(/would not be encrypted/);
  const auth = { user: "root", password: "secret" };
  const target = await openTarget(["https://a:1"], { auth });
  expect([target.authFor("https://b:1"), target.authFor("http://b:1")]).toEqual([auth, undefined]);
});

test.each([
  [200, {}],
  [200, { host: "LOCALHOST:1" }],
  [200, { host: "[::1]:1" }],
  [200, { host: "db.example:1" }],
  [200, { host: "localhost:1", origin: "http://localhost:1", "sec-fetch-site": "same-origin" }],
  [200, { "sec-fetch-site": "cross-site", "sec-fetch-dest": "document" }],
  [403, { host: "rebound.example:1" }],
  [403, { host: "127.0.0.1.example" }],
  [403, { host: "rebound.example:1", origin: "http://rebound.example:1" }],
  [403, { origin: "http://elsewhere.example" }],
  [403, { origin: "null" }],
  [403, { host: "localhost:1", origin: "http://localhost:3000" }],
  [403, { "sec-fetch-site": "cross-site", "sec-fetch-dest": "image" }],
  [403, { "sec-fetch-site": "same-site", "sec-fetch-dest": "iframe" }],
])("the guard against web pages answers %i to %j", async (status, headers) => {
  const { port, calls } = await listening(undefined, {}, { hosts: { names: ["db.example"], always: false } });
  const response = await new Promise((resolve) =>
    request({ host: "127.0.0.1", port, headers, agent: false }, resolve).end(),
  );
  expect([response.resume().statusCode, calls.length]).toEqual([status, status === 200 ? 1 : 0]);
});
