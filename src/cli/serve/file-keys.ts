// Where the keys and values of etcd's file differ from its flags.
import { FLAG_BY_NAME } from "./setting.js";

const SECURITY = ["cert-file", "key-file", "client-cert-file", "client-key-file", "client-cert-auth"].concat(
  "trusted-ca-file",
  "ca-file",
  "auto-tls",
  "skip-client-san-verification",
);

const section = (prefix: string, keys: readonly string[], others = {}): ReadonlyMap<string, string> =>
  new Map([...keys.map((key) => [key, prefix + key] as const), ...Object.entries<string>(others)]);

/** For each section, the flag that each of its keys stands for. */
export const SECTIONS: ReadonlyMap<string, ReadonlyMap<string, string>> = new Map(
  Object.entries({
    "client-transport-security": section("", SECURITY, {
      "allowed-cn": "client-cert-allowed-cn",
      "allowed-hostname": "client-cert-allowed-hostname",
    }),
    "peer-transport-security": section("peer-", SECURITY, {
      "allowed-cn": "peer-cert-allowed-cn",
      "allowed-hostname": "peer-cert-allowed-hostname",
    }),
    "socket-options": section("socket-", ["reuse-port", "reuse-address"]),
  }),
);

/** A value as its flag would be given it. Empty if it asks for the default. */
export function flagText(name: string, text: string): string {
  // Go keeps a duration as nanoseconds, and this is the only one of etcd's that sets something here.
  if (name === "watch-progress-notify-interval" && /^\d+(\.\d+)?(e\+?\d+)?$/i.test(text))
    return Number(text) === 0 ? "" : `${(Number(text) / 1e6).toFixed(6)}ms`;
  const flag = FLAG_BY_NAME.get(name);
  if (!flag || flag.value !== undefined) return text;
  // etcd reads YAML 1.1.
  return text.replace(/^(y|yes|on)$/i, "true").replace(/^(n|no|off)$/i, "false");
}
