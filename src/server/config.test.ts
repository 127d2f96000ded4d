import { resolve } from "node:path";
import { expect, test } from "vitest";
import { OptionError } from "../base/errors.js";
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
  ...["", "127.0.0.1:7", "http://localhost", at(65_536), `${at(7)}/v3`, "http://u:p@localhost:7"].map(
    (url) => [{ listenClientUrls: url }, /--listen-client-urls: ".*" is not a URL .* such as/],
  ),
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
