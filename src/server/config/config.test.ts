import { resolve } from "node:path";
import { expect, test } from "vitest";
import { OptionError } from "../../base/errors.js";
import { configure } from "./config.js";

const at = (port) => `http://127.0.0.1:${port}`;
const cluster = (initialCluster) => ({ name: "a", listenPeerUrls: at(1), initialCluster });

test("with no options it is a cluster of one on loopback", () => {
  expect(configure({})).toMatchObject({
    dataDir: resolve("default.tenure"),
    listenClientUrls: [at(2379)],
    listenPeerUrls: [at(2380)],
    initialCluster: [{ name: "default", peerUrls: [at(2380)] }],
  });
});

test.each([
  [{}, false],
  [{ listenClientUrls: "http://0.0.0.0:1", advertiseClientUrls: "http://10.0.0.1:1" }, false],
  [{ initialAdvertisePeerUrls: "http://localhost:2380" }, false],
  [{ listenPeerUrls: "http://10.0.0.1:2380" }, true],
  [{ listenPeerUrls: "http://0.0.0.0:2380", initialAdvertisePeerUrls: at(2380) }, true],
  [{ initialAdvertisePeerUrls: "http://proxy:2380" }, true],
  [{ initialAdvertisePeerUrls: at(9) }, true],
])("with %j, other machines may reach the peer port: %s", (options, reachable) => {
  expect(configure({ ...options, allowInsecure: true }).reachable).toBe(reachable);
});

test("a free client port brings a free peer port", () => {
  expect(configure({ listenClientUrls: at(0) }).listenPeerUrls).toEqual([at(0)]);
});

test("each URL gets one spelling", () => {
  const listenClientUrls = ["HTTP://LocalHost:080/, http://localhost:80", "http://[0:0::1]:7"];
  expect(configure({ listenClientUrls }).listenClientUrls).toEqual(["http://localhost:80", "http://[::1]:7"]);
});

test("a name given twice in --initial-cluster has two URLs, as in etcd", () => {
  expect(configure(cluster(`b=${at(2)}, a = ${at(1)}/,b=${at(3)}`)).initialCluster).toEqual([
    { name: "b", peerUrls: [at(2), at(3)] },
    { name: "a", peerUrls: [at(1)] },
  ]);
});

test("listening everywhere takes --allow-insecure and an address to advertise", () => {
  const options = { listenClientUrls: "http://0.0.0.0:7", advertiseClientUrls: "http://db.example:7" };
  expect(() => configure(options)).toThrow(/no authentication.*add --allow-insecure/);
  expect(configure({ ...options, allowInsecure: true }).advertiseClientUrls).toEqual(["http://db.example:7"]);
});

const tooMany = Array.from({ length: 32 }, (_, index) => `,m${index}=${at(index + 2)}`).join("");

test.each([
  [{ datadir: "x" }, /no option "datadir"; there are .*dataDir/],
  [{ name: "../x" }, /--name: "..\/x" is not a name: use/],
  [{ name: 5 }, /--name: 5 is not a name/],
  [{ dataDir: "" }, /--data-dir needs a path/],
  [{ logLevel: "debug" }, /--log-level is one of info/],
  [{ listenClientUrls: [] }, /--listen-client-urls needs a URL, such as/],
  ...["", "127.0.0.1:7", "http://localhost", at(65_536), `${at(7)}/v3`].map((url) => [
    { listenClientUrls: url },
    /--listen-client-urls: ".*" is not a URL .* such as/,
  ]),
  [{ join: "http://u:p@localhost:7" }, /^--join: a URL may not hold a user or a password$/],
  [{ listenPeerUrls: "http://127.0.0.1.example:7" }, /--allow-insecure/],
  [{ listenPeerUrls: "http://[::]:7", allowInsecure: true }, /with --initial-advertise-peer-urls/],
  [
    { listenClientUrls: at(7), listenPeerUrls: at(7) },
    /--listen-client-urls.*--listen-peer-urls|--listen-peer-urls.*--listen-client-urls/,
  ],
  [cluster(at(1)), /is not NAME=URL, such as/],
  [cluster(`a=${at(1)},`), /"" is not NAME=URL/],
  [cluster(`a=${at(1)},b=${at(1)}`), /names http:\/\/127.0.0.1:1 twice/],
  [cluster(`b=${at(1)},c=${at(2)}`), /no member "a". Set --name to one of b, c/],
  [cluster(`a=${at(2)}`), /has "a" at .*:2, but it is at .*:1. Make --listen-peer-urls/],
  [cluster(`a=${at(1)},b=${at(0)}`), /no member can be reached at .*:0/],
  [cluster(`a=${at(1)}${tooMany}`), /33 members; the most is 32/],
  [{ quotaBackendBytes: Number.NaN }, /--quota-backend-bytes is a whole number/],
  [{ autoCompactionRetention: "1h" }, /--auto-compaction-retention is/],
])("%j is refused with the cause and the next step", (options, message) => {
  expect(() => configure(options)).toThrow(OptionError);
  expect(() => configure(options)).toThrow(message);
});

test("a member that has not started has no name in what etcdctl prints, and is passed over", () => {
  const options = cluster(`a=${at(1)},=${at(2)},c=${at(3)}`);
  const { initialCluster } = configure({ ...options, initialClusterState: "existing" });
  expect(initialCluster.map(({ name }) => name)).toEqual(["a", "c"]);
  expect(() => configure(options)).toThrow(/"" is not a name/);
});

const CLIENT_PAIR = { certFile: "c", keyFile: "k" };
const PEER_PAIR = { peerCertFile: "c", peerKeyFile: "k" };

test("a certificate makes the default URLs https, and mutual TLS may listen anywhere", () => {
  expect(configure({ ...CLIENT_PAIR, ...PEER_PAIR })).toMatchObject({
    listenClientUrls: ["https://127.0.0.1:2379"],
    listenPeerUrls: ["https://127.0.0.1:2380"],
  });
  const options = { ...PEER_PAIR, peerTrustedCaFile: "ca", listenPeerUrls: "https://10.0.0.1:7" };
  expect(configure(options).listenPeerUrls).toEqual(["https://10.0.0.1:7"]);
});

test("cipher suites go by the names that etcd knows", () => {
  const cipherSuites =
    "TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256,TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256,TLS_RSA_WITH_AES_256_CBC_SHA";
  expect(configure({ cipherSuites }).tls.client.source.protocol.ciphers).toMatch(
    /:ECDHE-RSA-AES128-GCM-SHA256:ECDHE-ECDSA-CHACHA20-POLY1305:AES256-SHA$/,
  );
});

test.each([
  [{ listenClientUrls: "https://localhost:7" }, /needs --cert-file and --key-file/],
  [{ listenPeerUrls: "https://localhost:7" }, /needs --peer-cert-file/],
  [{ certFile: "c" }, /--cert-file needs --key-file/],
  [{ ...CLIENT_PAIR, listenClientUrls: at(7) }, /--cert-file would not be used/],
  [{ ...CLIENT_PAIR, clientCertAuth: true }, /--client-cert-auth needs --trusted-ca-file/],
  [{ ...CLIENT_PAIR, trustedCaFile: "" }, /--trusted-ca-file needs a text/],
  [{ ...CLIENT_PAIR, listenClientUrls: "https://10.0.0.1:7,http://10.0.0.1:8" }, /:8 .*--allow-insecure/],
  [{ ...PEER_PAIR, listenPeerUrls: "https://10.0.0.1:7" }, /--peer-trusted-ca-file.*--allow-insecure/],
  [{ ...PEER_PAIR, peerCertAllowedCn: "a" }, /--peer-cert-allowed-cn needs --peer-trusted-ca-file/],
  [{ allowInsecure: "false" }, /--allow-insecure is true or false/],
  [{ tlsMinVersion: "TLS1.1" }, /is TLS1.2 or TLS1.3/],
  [{ cipherSuites: "TLS_RSA_WITH_RC4_128_SHA" }, /unknown or too weak/],
  [{ join: at(7), joinCacert: "ca" }, /would not be encrypted/],
])("%j would be less safe than it looks, and is refused", (options, message) => {
  expect(() => configure(options)).toThrow(message);
});
