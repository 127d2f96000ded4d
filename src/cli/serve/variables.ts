import { ETCD_ONLY } from "./etcd-flags.js";
import { nearest } from "./nearest.js";
import { FLAG_BY_NAME, KNOWN_NAMES, plainName, type Setting } from "./setting.js";

export const JOIN_PASSWORD = "TENURE_JOIN_PASSWORD";

/** What the other commands read or set. They share a shell with the server. */
export const OTHER_VARIABLES: readonly string[] = `ENDPOINTS CACERT CERT KEY USER PASSWORD PASSWORD_FILE
  ACL_TOKEN_FILE CURATOR CURATOR_CACERT TOKEN SCRIPT JOIN_PASSWORD JOIN_TOKEN OPERATOR_TOKEN`
  .split(/\s+/)
  .map((name) => `TENURE_${name}`);

/** The settings in the variables with this prefix, and a notice for each stranger. An empty one is not set. */
export function readVariables(
  prefix: "TENURE_" | "ETCD_",
  env: NodeJS.ProcessEnv,
): { settings: Setting[]; notices: string[] } {
  const names = KNOWN_NAMES.filter((name) => prefix === "TENURE_" || !FLAG_BY_NAME.get(name)?.own);
  const variables = names
    .filter((name) => !ETCD_ONLY.has(name))
    .map((name) => prefix + name.toUpperCase().replaceAll("-", "_"));
  const others = prefix === "TENURE_" ? OTHER_VARIABLES : [];
  const settings: Setting[] = [];
  const notices: string[] = [];
  for (const [origin, value = ""] of Object.entries(env)) {
    // A file of variables that was saved on Windows leaves a carriage return in each.
    const text = value.trim();
    if (!origin.startsWith(prefix) || text === "" || others.includes(origin)) continue;
    const name = plainName(origin.slice(prefix.length).toLowerCase().replaceAll("_", "-"));
    if (names.includes(name)) settings.push({ name, text, origin });
    else if (!isServiceLink(origin, text)) {
      const tails = [...variables, ...others].map((each) => each.slice(prefix.length));
      const near = nearest(name, tails);
      const owner = prefix === "ETCD_" ? "etcd has" : "there is";
      notices.push(
        `ignoring ${origin}: ${owner} no such setting${near ? `. Did you mean ${prefix}${near}?` : ""}`,
      );
    }
  }
  return { settings, notices };
}

/** Kubernetes gives every pod such variables for each Service, so for `tenure` and `tenure-client` too. */
function isServiceLink(variable: string, text: string): boolean {
  if (variable.endsWith("_PORT") && /^(tcp|udp|sctp):\/\//.test(text)) return true;
  return /_SERVICE_(HOST$|PORT(_|$))|_PORT_\d+_(TCP|UDP|SCTP)(_|$)/.test(variable);
}
