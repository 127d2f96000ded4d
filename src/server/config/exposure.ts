// Which ports may listen beyond loopback. docs/security.md has the rules as a table.
import { OptionError } from "../../base/errors.js";
import { isLoopback, isSecure } from "../../base/urls.js";
import type { ServeOptions } from "./options.js";

const OR_TRUST = "On a network that you trust, add --allow-insecure";

export function checkClientUrls(
  urls: readonly string[],
  metricsUrls: readonly string[],
  options: ServeOptions,
): void {
  const secure = [...urls, ...metricsUrls].find(isSecure);
  if (secure !== undefined && options.certFile === undefined) {
    throw new OptionError(`${secure} needs --cert-file and --key-file. \`tenure certs\` makes them`);
  }
  if (secure === undefined && options.certFile !== undefined) {
    throw new OptionError(
      "--cert-file would not be used, as nothing in --listen-client-urls begins with https://",
    );
  }
  const open = urls.find((url) => !isLoopback(url) && !isSecure(url));
  if (open === undefined || options.allowInsecure) return;
  throw new OptionError(
    `--listen-client-urls: whoever can reach ${open} could read and change everything, as there is no ` +
      `authentication without TLS. Use https://. ${OR_TRUST}`,
  );
}

/** A peer's certificate with only plain URLs is allowed: it is the first step of moving a cluster to TLS. */
export function checkPeerUrls(urls: readonly string[], options: ServeOptions): void {
  const secure = urls.find(isSecure);
  if (secure !== undefined && options.peerCertFile === undefined) {
    throw new OptionError(
      `${secure} needs --peer-cert-file and --peer-key-file. \`tenure certs\` makes them`,
    );
  }
  const open = urls.find((url) => !isLoopback(url) && !(isSecure(url) && options.peerTrustedCaFile));
  if (open === undefined || options.allowInsecure) return;
  throw new OptionError(
    `--listen-peer-urls: whoever can reach ${open} could read and change everything, as there is no ` +
      `authentication. Use https:// with --peer-trusted-ca-file. ${OR_TRUST}`,
  );
}
