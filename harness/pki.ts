// A CA for one test or benchmark, which also signs what `tenure certs` never would.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { certify, certifyAuthority, newKey } from "../src/cli/certs/authority.js";

const DAY_MS = 24 * 3_600_000;

/** Paths, in the shape of `connect`'s option `tls`. */
export interface Files {
  readonly ca: string;
  readonly cert: string;
  readonly key: string;
}

interface Terms {
  readonly hosts?: readonly string[];
  /** From when and until when, in days from now. */
  readonly days?: readonly [number, number];
}

export interface Pki {
  readonly ca: string;
  readonly caKey: string;
  /** With no hosts, a client's. A name that is used again has its files replaced. */
  issue(name: string, terms?: Terms): Promise<Files>;
}

export const LOOPBACK: Terms = { hosts: ["127.0.0.1", "localhost"] };

export async function makePki(directory: string, title = "ca"): Promise<Pki> {
  const request = (name: string, [from, to]: readonly [number, number]) => {
    const at = (days: number): Date => new Date(Date.now() + days * DAY_MS);
    return { name, key: newKey(), notBefore: at(from), notAfter: at(to) };
  };
  const write = (name: string, text: string): string => {
    writeFileSync(join(directory, name), text);
    return join(directory, name);
  };
  const own = request(title, [-10, 10]);
  const authority = { key: own.key, cert: await certifyAuthority(own) };
  const ca = write(`${title}.crt`, authority.cert);
  return {
    ca,
    caKey: write(`${title}.key`, own.key),
    async issue(name, { hosts = [], days = [-1, 1] as const } = {}) {
      const wanted = request(name, days);
      const cert = await certify(authority, wanted, hosts);
      return { ca, cert: write(`${name}.crt`, cert), key: write(`${name}.key`, wanted.key) };
    },
  };
}

/** For Tenure or etcd: mutual TLS for clients, or with the prefix "peer-" for peers. */
export function serverFlags({ ca, cert, key }: Files, prefix = ""): string[] {
  return [`--${prefix}cert-file`, cert, `--${prefix}key-file`, key, `--${prefix}trusted-ca-file`, ca];
}

/** For `tenure` or etcdctl. */
export function clientFlags(files: Partial<Files>): string[] {
  return Object.entries(files).flatMap(([name, path]) => [name === "ca" ? "--cacert" : `--${name}`, path]);
}
