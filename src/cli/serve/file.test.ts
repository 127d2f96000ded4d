import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { scratchDirectory } from "../../../test/support/scratch.js";
import { configure } from "../../server/config/config.js";
import { ETCD_SAMPLES } from "./etcd.fixture.js";
import { FILE_MAX_BYTES } from "./file-text.js";
import { configAsObject, configAsYaml } from "./print.js";
import { mergeSources, readSources, withOrigins } from "./sources.js";

async function read(content, env = {}, flags = []) {
  const path = join(scratchDirectory(), "t.yaml");
  writeFileSync(path, content);
  const merged = await readSources(flags, { TENURE_CONFIG_FILE: path, ...env });
  try {
    return { ...merged, config: configure(merged.options) };
  } catch (error) {
    throw withOrigins(error, merged);
  }
}

const PLAIN = `name: é
listen-client-urls: http://127.0.0.1:1,http://127.0.0.1:2
scrub-interval: 10s
quota-backend-bytes: 1073741824
allow-insecure: true
`;
const OPTIONS = {
  ...{ name: "é", listenClientUrls: "http://127.0.0.1:1,http://127.0.0.1:2", scrubInterval: 10_000 },
  ...{ quotaBackendBytes: 2 ** 30, allowInsecure: true, logLevel: "info" },
};
const urls = (text) => PLAIN.replace(/ http.*/, text);
const JSON_FILE = JSON.stringify(
  Object.fromEntries(
    PLAIN.trim()
      .split("\n")
      .map((line) => line.split(": ")),
  ),
  null,
  "\t",
);

test.each(
  Object.entries({
    plain: PLAIN,
    "a BOM and CRLF": `\uFEFF${PLAIN.replaceAll("\n", "\r\n")}`,
    "CR alone": PLAIN.replaceAll("\n", "\r"),
    "UTF-16": Buffer.from(`\uFEFF${PLAIN}`, "utf16le"),
    "UTF-16, big-endian": Buffer.from(`\uFEFF${PLAIN}`, "utf16le").swap16(),
    "UTF-16 without a BOM": Buffer.from(PLAIN, "utf16le"),
    "a comment in Latin-1": Buffer.concat([Buffer.from("# é\n", "latin1"), Buffer.from(PLAIN)]),
    "no-break spaces": urls("\n  - http://127.0.0.1:1\n  - http://127.0.0.1:2").replaceAll(" ", "\u00a0"),
    "document marks": `---\n${PLAIN}---\n`,
    "spaces and slashes": urls(" http://127.0.0.1:1/ , http://127.0.0.1:2/  "),
    "a list": urls("\n- http://127.0.0.1:1\n- http://127.0.0.1:2/"),
    "a list in brackets": urls(" [http://127.0.0.1:1, 'http://127.0.0.1:2',]"),
    "a block of lines": urls(" |\n  http://127.0.0.1:1\n  http://127.0.0.1:2"),
    "a space in a duration": PLAIN.replace("10s", "10 s"),
    "a size": PLAIN.replace("1073741824", "1 GiB"),
    "Kubernetes' size": PLAIN.replace("1073741824", "1024Mi"),
    "Helm's number": PLAIN.replace("1073741824", "1.073741824e+09"),
    "YAML 1.1's yes": PLAIN.replace("true", "Yes"),
    "empty values": `${PLAIN}data-dir:\njoin: []\ncert-file: ""\nkey-file: ~\npeer-transport-security:\n`,
    "JSON with tabs": JSON_FILE,
    "JSON from PowerShell": Buffer.from(`\uFEFF${JSON_FILE.replaceAll("\n", "\r\n")}`, "utf16le"),
  }),
)("a file gives the same settings with: %s", async (_, content) => {
  expect((await read(content)).options).toEqual(OPTIONS);
});

test.each(
  [
    [
      "name: a\n\nlisten-cleint-urls: x",
      /t.yaml:3: .*"listen-cleint-urls". Did you mean listen-client-urls\?/,
    ],
    ['{\n"dataDir": "x"}', /t.yaml:2: .*Did you mean data-dir\?/],
    [
      "peer-transport-security:\n  cert-fiel: x",
      /:2: .* in peer-transport-security. Did you mean cert-file\?/,
    ],
    ["peer-transport-security:\n  name: x", /:2: .*belongs at the top level/],
    ["allowed-cn: x", /:1: .*Indent it under/],
    ["colour: red", /:1: there is no setting "colour". `tenure serve --help`/],
    ["name: a\nname: b", /:2: "name" is given twice, first on line 1/],
    [
      "cert-file: a\nclient-transport-security:\n  cert-file: b",
      /:3: cert-file sets --cert-file, as line 1 does/,
    ],
    ["\nlog-level: wran", /t.yaml:2: "wran" is invalid.*Did you mean warn\?/],
    ["scrub-interval: 10", /t.yaml:1: .*a number and a unit/],
    ["quota-backend-bytes: 1,5 GiB", /t.yaml:1: .*a size such as/],
    ["\nbcrypt-cost: 99", /from 4 to 14\n {2}--bcrypt-cost comes from .*t.yaml:2$/],
    ["join: localhost", /is not a URL.*\n.*t.yaml:1$/],
    ["\n", /it is empty/],
    ["```yaml\nname: a\n```", /:1: a line cannot begin with ```/],
    ['// mine\n{"name": "a"}', /:1: a line cannot begin with \/\//],
    ['data-dir: "C:\\tenure"', /:1: .*control character/],
    ["name: [a, b]", /:1: name takes one value/],
    ["name:\n  data-dir: x", /:1: name takes a value, not keys/],
    ["data-dir: “x”", /:1: .*curly quotes/],
    [Buffer.from("data-dir: é", "latin1"), /:1: .*not UTF-8/],
    ["data-dir: !env HOME", /:1: this is not valid YAML/],
    ["name: a\n\tdata-dir: x", /:\d: this is not valid YAML/],
    ["name: a\n---\nname: b", /:3: a second document/],
    ["ETCD_NAME=a", /:1: the file must hold lines of the form/],
    ["host-whitelist: *.example", /:1: no anchor/],
    ["config-file: other.yaml", /:1: one file cannot name another/],
    ["peer-transport-security:\n  auto-tls: yes", /t.yaml:2 is not supported/],
    ["client-transport-security:\n  allowed-cn: [a]", /t.yaml:2 is not supported/],
    ["&a {<<: [*a, *a]}", /more than 100 aliases/],
    [`cors: &a x\nlog-outputs: [${"*a,".repeat(101)}]`, /:2: more than 100 aliases/],
    ["cors: &a [x, x]\nlog-outputs: [*a, *a]", /:2: log-outputs takes a value/],
    [`cors: ${"[".repeat(3000)}`, /:1: this is not valid YAML/],
    ["#".repeat(FILE_MAX_BYTES + 1), /larger than 128 KiB/],
    [Buffer.from([1, 2, 0, 0]), /not text/],
  ].map(([content, message]) => ({ content, message })),
)("a bad file is refused with $message", async ({ content, message }) => {
  await expect(read(content)).rejects.toMatchObject({
    kind: "option",
    message: expect.stringMatching(message),
  });
});

test("a file that is missing or a directory is named", async () => {
  const path = scratchDirectory();
  await expect(readSources([], { ETCD_CONFIG_FILE: path })).rejects.toThrow(/is a directory/);
  await expect(readSources([], { ETCD_CONFIG_FILE: `${path}/x` })).rejects.toThrow(
    /x as --config-file: there is no/,
  );
});

test.each(Object.entries(ETCD_SAMPLES))("etcd's sample %s works", async (_, content) => {
  expect((await read(content)).config).toMatchObject({
    ...{ name: "default", listenClientUrls: ["http://localhost:2379"], entry: "found" },
    settings: { historyMaxAgeMs: 3_600_000 },
  });
});

test("etcd's sections and numbers mean what they mean there", async () => {
  const { options } = await read(`name: 007
listen-client-urls: https://127.0.0.1:1
experimental-watch-progress-notify-interval: 5000000000
grpc-keepalive-interval: 7200000000000
auth-token-ttl: 60
auto-compaction-retention: 2
socket-options: {reuse-port: true}
client-transport-security: &tls {cert-file: c, key-file: k, trusted-ca-file: ca, client-cert-auth: on}
peer-transport-security: {<<: *tls, key-file: p, allowed-cn: [a b, c]}`);
  expect(options).toEqual({
    ...{ name: "007", listenClientUrls: "https://127.0.0.1:1", logLevel: "info" },
    ...{ watchProgressNotifyInterval: 5000, authTokenTtl: 60_000, autoCompactionRetention: 7_200_000 },
    ...{ certFile: "c", keyFile: "k", trustedCaFile: "ca", clientCertAuth: true },
    ...{ peerCertFile: "c", peerKeyFile: "p", peerTrustedCaFile: "ca", peerClientCertAuth: true },
    peerCertAllowedCn: "a b,c",
  });
});

test("a flag beats TENURE_, which beats the file, which beats ETCD_", async () => {
  const flag = { name: "name", text: "flag", origin: "--name" };
  const env = { ETCD_NAME: "etcd", TENURE_NAME: "tenure\r" };
  const nameOf = async (...sources) => (await read(...sources)).options.name;
  expect(await nameOf("name: file", env, [flag])).toBe("flag");
  expect(await nameOf("name: file", env)).toBe("tenure");
  expect(await nameOf("name: file", { ...env, TENURE_NAME: "" })).toBe("file");
  expect(await nameOf("name:", { ETCD_NAME: "etcd" })).toBe("etcd");
});

test("a misspelt variable is pointed out, and those of clients and Kubernetes are not", () => {
  const root = new URL("../../", import.meta.url).pathname;
  const sources = readdirSync(root, { recursive: true }).filter((name) => /(?<!\.test)\.ts$/.test(name));
  const used = sources.flatMap(
    (name) => readFileSync(root + name, "utf8").match(/(?<="|env\.)TENURE_[A-Z_]+/g) ?? [],
  );
  const injected = `SERVICE_HOST SERVICE_PORT SERVICE_PORT_CLIENT PORT PORT_2379_TCP PORT_2379_TCP_ADDR CLIENT_PORT`;
  const quiet = [...used, ...injected.split(" ").flatMap((name) => [`TENURE_${name}`, `ETCD_${name}`])];
  const env = Object.fromEntries(quiet.map((name) => [name, "tcp://10.0.0.1:2379"]));
  expect(used).toContain("TENURE_ENDPOINTS");
  expect(mergeSources([], { ...env, TENURE_DATADIR: "d", TENURE_PEER_PORT: "1" }).notices).toEqual([
    "ignoring TENURE_DATADIR: there is no such setting. Did you mean TENURE_DATA_DIR?",
    expect.stringMatching(/^ignoring TENURE_PEER_PORT: /),
  ]);
});

test("what is printed names each source, hides secrets, and gives the same settings as a file", async () => {
  const env = {
    TENURE_JOIN_USER: 'a "#b"\u202ec',
    TENURE_JOIN_PASSWORD: "hunter2",
    ETCD_AUTH_TOKEN_TTL: "90",
  };
  const more =
    "discovery-password: hunter2\nautopilot-dead-after: off\nwatch-progress-notify-interval: 100500000";
  const merged = await read(PLAIN + more, env);
  const printed = configAsYaml(merged, merged.config);
  expect(printed).toMatch(/^scrub-interval: "10s" +# .*t.yaml:3$/m);
  expect(printed).toMatch(/^auth-token-ttl: "90s" +# ETCD_AUTH_TOKEN_TTL$/m);
  expect(printed).toMatch(/^# bcrypt-cost: 10$/m);
  expect(printed + JSON.stringify(configAsObject(merged))).not.toMatch(/hunter2/);
  expect((await read(printed, { TENURE_JOIN_PASSWORD: "hunter2" })).options).toEqual(merged.options);
});
