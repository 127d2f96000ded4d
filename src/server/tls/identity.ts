// What a certificate must say, once its CA's signature has been verified.
import type { X509Certificate } from "node:crypto";
import { lookup, lookupService } from "node:dns/promises";
import { isIP } from "node:net";
import type { Allowed } from "./config.js";

const LOOKUPS_MAX = 16;

/** None if there are several, as then it is unclear which was vouched for. */
export function commonNameOf(certificate: X509Certificate): string | undefined {
  const name: unknown = certificate.toLegacyObject().subject?.CN;
  return typeof name === "string" ? name : undefined;
}

export function isFor(certificate: X509Certificate, host: string): boolean {
  try {
    return (
      (isIP(host) ? certificate.checkIP(host) : certificate.checkHost(host, { subject: "never" })) !==
      undefined
    );
  } catch {
    // A client may name any host, and OpenSSL throws on one that is malformed.
    return false;
  }
}

export function hostsOf({ subjectAltName }: X509Certificate): string {
  return subjectAltName?.slice(0, 300) ?? "no host";
}

/** This and the next give the rest of a sentence about the certificate, or nothing if it will do. */
export function notAllowed(certificate: X509Certificate, { names, hosts }: Allowed): string | undefined {
  if (names.length > 0 && !names.some((name) => name === commonNameOf(certificate))) {
    return "does not have one of the allowed common names";
  }
  if (hosts.length > 0 && !hosts.some((host) => isFor(certificate, host))) {
    return `is not for one of the allowed hosts, but for ${hostsOf(certificate)}`;
  }
  return undefined;
}

/** A peer may do anything, so where one CA signs for all, a client's certificate must not pass for a member's. */
export async function notAPeer(
  certificate: X509Certificate,
  address: string,
  { allowed, checksAddress }: { readonly allowed: Allowed; readonly checksAddress: boolean },
): Promise<string | undefined> {
  const { subjectAltName = "" } = certificate;
  if (!/(^|, )(DNS|IP Address):/.test(subjectAltName)) {
    if (allowed.names.length > 0) return undefined;
    return "names no host, so it is a client's. If it is a member's, list it in --peer-cert-allowed-cn";
  }
  if (!checksAddress || isFor(certificate, address)) return undefined;
  const names = subjectAltName.match(/(?<=(?:^|, )DNS:)[\w.*-]+/g)?.slice(0, LOOKUPS_MAX) ?? [];
  try {
    await Promise.any(names.map((name) => confirm(certificate, name, address)));
    return undefined;
  } catch {
    return (
      `is not for ${address}, where the connection comes from, but for ${hostsOf(certificate)}. ` +
      "Behind NAT, add --peer-skip-client-san-verification"
    );
  }
}

/** Rejects unless the name leads to the address. A wildcard can be checked only from the address. */
async function confirm(certificate: X509Certificate, name: string, address: string): Promise<void> {
  const host = name.startsWith("*") ? (await lookupService(address, 0)).hostname : name;
  const found = isFor(certificate, host) ? await lookup(host, { all: true }) : [];
  if (!found.some((each) => each.address === address)) throw new Error(`${name} is elsewhere`);
}
