import { expect, test } from "vitest";
import { configure } from "../../server/config/config.js";
import { ETCD_ONLY } from "./etcd-flags.js";
import { FLAGS } from "./flags.js";
import { mergeSources } from "./sources.js";

const flags = (given) => Object.entries(given).map(([name, text]) => ({ name, text, origin: `--${name}` }));

test("a flag beats a variable, and an empty variable is not set", () => {
  const env = { ETCD_NAME: "env", ETCD_DATA_DIR: "d", ETCD_CERT_FILE: "", ETCD_CLIENT_CERT_AUTH: "False" };
  expect(mergeSources(flags({ name: "flag", "log-level": "debug", "auth-token-ttl": "60" }), env)).toEqual({
    origins: expect.any(Map),
    options: { name: "flag", dataDir: "d", clientCertAuth: false, logLevel: "info", authTokenTtl: 60_000 },
    notices: [],
  });
});

test("what does nothing gets one line, which never holds its value", () => {
  const env = { ETCD_DISCOVERY_PASSWORD: "hunter2", ETCD_ALLOW_INSECURE: "true", ETCD_PORT: "1" };
  const given = {
    "auto-compaction-mode": "revision",
    "auto-compaction-retention": "1000",
    "host-whitelist": "*",
  };
  const { options, notices } = mergeSources(flags({ ...given, "auto-tls": "false" }), env);
  expect(options).toEqual({ logLevel: "info" });
  expect(notices).toHaveLength(7);
  expect(notices[0]).toBe("ignoring ETCD_ALLOW_INSECURE: etcd has no such setting");
  expect(notices.join()).not.toMatch(/hunter2/);
});

test.each([
  ["ETCD_AUTO_TLS", "true"],
  ["ETCD_PEER_AUTO_TLS", "1"],
  ["ETCD_FORCE_NEW_CLUSTER", "true"],
  ["TENURE_FORCE_NEW_CLUSTER", "true"],
  ["ETCD_DISCOVERY_SRV", "example.com"],
  ["ETCD_CA_FILE", "ca.crt"],
  ["ETCD_PROXY", "readonly"],
  ["ETCD_AUTH_TOKEN", "jwt,ttl=1m"],
  ["ETCD_ROOT_PASSWORD", "false"],
  ["ETCD_CLIENT_CERT_AUTH", "yes"],
])("%s=%s is refused by its name", (name, text) => {
  expect(() => mergeSources([], { [name]: text })).toThrow(new RegExp(`^${name}(:| is not supported:) `));
});

test("each flag is in one table, and sets an option that exists", () => {
  const examples = {
    "log-level": "warn",
    "initial-cluster-state": "new",
    "tls-min-version": "TLS1.2",
    "tls-max-version": "TLS1.3",
  };
  for (const { name } of FLAGS) {
    expect(ETCD_ONLY.has(name), name).toBe(false);
    const { options } = mergeSources(flags({ [name]: examples[name] ?? "0" }), {});
    const unset = Object.fromEntries(Object.keys(options).map((key) => [key, undefined]));
    expect(() => configure(unset), name).not.toThrow();
  }
});
