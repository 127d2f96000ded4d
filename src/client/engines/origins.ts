import { OptionError } from "../../base/errors.js";

export const ENDPOINT_DEFAULT = "127.0.0.1:2379";

/** Checks the endpoints, and gives the distinct origins in the order given. */
export function originsOf(endpoints: readonly string[], withTls: boolean): string[] {
  return [...new Set(endpoints.map((text) => originOf(text, withTls)))];
}

function originOf(text: string, withTls: boolean): string {
  const full = /^[^/]+:\d+$/.test(text) ? `${withTls ? "https" : "http"}://${text}` : text;
  const url = URL.canParse(full) ? new URL(full) : undefined;
  if (!url || !/^https?:$/.test(url.protocol) || url.href !== `${url.origin}/`) {
    throw new OptionError(
      `${JSON.stringify(text)} is not an endpoint: write http://HOST:PORT or https://HOST:PORT, such as http://${ENDPOINT_DEFAULT}`,
    );
  }
  if (withTls && url.protocol === "http:") {
    throw new OptionError(
      `${url.origin} would not be encrypted, though TLS settings were given; write https://`,
    );
  }
  return url.origin;
}
