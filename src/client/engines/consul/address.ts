import { OptionError } from "../../../base/errors.js";
import type { Access } from "../../../protocol/access.js";

const PORT_DEFAULT = { http: 8500, https: 8501 };

/** Checks the endpoints and credentials, and gives the distinct origins in the order given. */
export function originsOf(endpoints: readonly string[], { tls, auth, aclToken }: Access): string[] {
  if (aclToken !== undefined && !(typeof aclToken === "string" && /^[!-~]+$/.test(aclToken)))
    throw new OptionError(
      "the ACL token must be a string of ASCII, not empty and with no space or line break",
    );
  if (auth)
    throw new OptionError("Consul has no users or passwords; give aclToken, or --acl-token-file, instead");
  const origins = endpoints.map((text) => {
    const [, secure, host, port] = /^consul(\+https)?:\/\/([^/?#\\\s]+?)(?::(\d+))?\/?$/i.exec(text) ?? [];
    const scheme = secure || tls ? "https" : "http";
    const url = `${scheme}://${host}:${port ?? PORT_DEFAULT[scheme]}`;
    if (host && URL.canParse(url)) return new URL(url).origin;
    throw new OptionError(
      `${JSON.stringify(text.replace(/\?.*/s, "?…"))} is not an endpoint of Consul: write consul://HOST:PORT or consul+https://HOST:PORT`,
    );
  });
  if (new Set(origins.map((origin) => new URL(origin).protocol)).size > 1)
    throw new OptionError("some endpoints of Consul would not be encrypted; write consul+https:// for all");
  return [...new Set(origins)];
}
